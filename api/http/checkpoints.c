// The route that gives a train job's best model so far.
#include "service/library/jobs/checkpoints.h"
#include "api/http/download.h"
#include "api/http/router.h"

static bool get_checkpoint(Request *request, Error *err) {
    Content content;
    return library_open_checkpoint(&request->caller, &content, request->id, err) &&
           reply_download(request, &content, err);
}

const Route checkpoint_routes[] = {
    {GET, "/v1/jobs/{id}/checkpoint", get_checkpoint, .kind = KIND_JOB},
    {},
};
