#pragma once

#include "api/http/request.h"

// Answers with a stored file as an attachment, or with the part of it that Range, If-Range and
// If-None-Match ask for (RFC 9110). Takes over content->fd.
bool reply_download(Request *request, const Content *content, Error *err);
// The same for events, which are converted as they are sent. Takes over `export`.
bool reply_export(Request *request, const Content *content, Export *export, Error *err);
