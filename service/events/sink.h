// Import's end of the sink. What readers call is in reader.h.
#pragma once

#include "service/events/reader.h"

// `options` and `scratch` must outlive the sink.
Sink *sink_create(EventWriter *writer, const ImportOptions *options, const char *scratch,
                  Error *err);
void sink_free(Sink *sink);
DEFINE_AUTO(Sink, sink_free)

// Makes the checks that need every event, and ends the writer's clip.
bool sink_finish(Sink *sink, EventClip *clip, Error *err);
// An array of sentences, which the sink owns.
json_t *sink_warnings(const Sink *sink);
