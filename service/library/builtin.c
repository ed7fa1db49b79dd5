// Each embedded models/NAME.h5 is stored like any other model, under the id NAME.
#include "service/library/internal.h"

#include <fnmatch.h>
#include <string.h>

#include "common/embedded.h"
#include "common/text.h"
#include "service/tasks/checkpoint.h"

#define FOLDER "models/"
#define EXTENSION ".h5"

static bool add_model(Library *library, const char *name, const Embedded *model, Error *err) {
    AUTO(scratch_free) Scratch *scratch = scratch_create(library->store->blobs, err);
    TRY(scratch);
    AUTO(free) char *path = text_format(err, "%s/" MODEL_FILE_NAME, scratch->path);
    char sha256[SHA256_HEX_SIZE];
    TRY(path && file_save(path, model->data, model->size, "the model", err) &&
        file_sync(path, "the model", err) && sha256_of(sha256, model->data, model->size, err));
    json_auto_t *description = checkpoint_describe(path, err);
    TRY(description);
    json_auto_t *file = json_pack("{sI ss}", "bytes", (json_int_t)model->size, "sha256", sha256);
    json_auto_t *document =
        model_document((ModelOrigin){.name = name, .builtin = true}, description, file, err);
    TRY(document && scratch_store(scratch, (const char *[]){MODEL_FILE_NAME}, 1, err));
    NewObject object = {.kind = KIND_MODEL,
                        .creator.user = ADMIN_USER,
                        .document = document,
                        .blob = scratch->blob_names[0]};
    return catalogue_add(library->store->database, &object, err);
}

bool register_builtin_models(Library *library, Error *err) {
    for (const Embedded *file = embedded_files; file->path; file++) {
        if (fnmatch(FOLDER "*" EXTENSION, file->path, 0) != 0)
            continue;
        int length = (int)(strlen(file->path) - strlen(FOLDER EXTENSION));
        AUTO(free) char *name = text_format(err, "%.*s", length, file->path + strlen(FOLDER));
        TRY(name);
        json_auto_t *known =
            catalogue_get(library->store->database, ANY_VIEWER, KIND_MODEL, name, err);
        if (!known && (err->code != ERR_NOT_FOUND || !add_model(library, name, file, err)))
            FAIL_CONTEXT(err, "cannot store the built-in model %s", name);
    }
    return true;
}
