"""The accuracy study: `make study`."""
