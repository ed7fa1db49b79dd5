// The headers of the tus protocol, version 1.0.0.
#pragma once

#include "api/http/request.h"
#include "service/library/intake/resumable.h"

#define TUS_VERSION "1.0.0"

// ERR_VERSION unless Tus-Resumable names our version.
bool tus_check_version(const Request *request, Error *err);
// ERR_MEDIA_TYPE unless the body is marked as a part of an upload.
bool tus_check_type(const Request *request, Error *err);
// A count of bytes. `*bytes` stays as it is if the header is absent.
bool tus_read_bytes(const Request *request, const char *header, int64_t *bytes, Error *err);
// Upload-Length, or LENGTH_DEFERRED for Upload-Defer-Length. A creation has exactly one of them.
bool tus_read_length(const Request *request, int64_t *length, Error *err);
// Checks Upload-Metadata, and gives its file name, or null. The name is released with free().
bool tus_read_name(const char *metadata, char **name, Error *err);

// Adds the upload's offset, length, metadata and expiry to the answer.
bool tus_describe(Request *request, const json_t *upload, Error *err);
