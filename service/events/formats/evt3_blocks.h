// Decodes a long EVT3 stream on threads. Its words cost several times what other formats' do.
#pragma once

#include "service/events/formats/evt.h"

// Does what records_read() does with evt3_codec, in the very same batches.
bool evt3_read(const Reading *reading, EvtState *state, Error *err);
