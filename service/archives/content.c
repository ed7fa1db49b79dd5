#include "service/archives/content.h"

#include "common/limits.h"
#include "common/text.h"
#include "service/archives/gzip.h"

struct Layer {
    Layer *outer;
    Gzip *gzip; // or else
    Archive *archive;
    Source *source;
};

static bool check_depth(const Unpacking *unpacking, Error *err) {
    if (unpacking->layers >= MAX_PACKING_LAYERS)
        FAIL(err, ERR_LIMIT,
             "the file is packed in more than the limit of %d layers; unpack some of them",
             MAX_PACKING_LAYERS);
    return true;
}

static bool peel(Content *content, Error *err) {
    Unpacking *unpacking = content->unpacking;
    TRY(check_depth(unpacking, err));
    Layer *layer = NEW(Layer, err);
    TRY(layer);
    layer->outer = content->innermost;
    content->innermost = layer;
    unpacking->layers++;
    if (content->packing == PACKING_GZIP) {
        TRY(layer->gzip = gzip_open(content->source, unpacking, err));
        layer->source = source_create(gzip_read, layer->gzip, unpacking->scratch, err);
    } else {
        TRY(layer->archive = archive_open(content->source, content->packing, unpacking, err));
        layer->source = source_create(archive_next_bytes, layer->archive, unpacking->scratch, err);
    }
    content->name[packing_stem_length(content->name)] = '\0';
    content->source = layer->source;
    return layer->source;
}

Content *content_open(Source *file, const char *name, size_t head_bytes, Unpacking *unpacking,
                      Error *err) {
    AUTO(content_close) Content *content = NEW(Content, err);
    TRY(content);
    *content = (Content){file, .unpacking = unpacking};
    TRY(content->name = text_format(err, "%s", name));
    for (;;) {
        TRY(source_peek(content->source, &content->head, head_bytes, err));
        content->head.size = MIN(content->head.size, head_bytes);
        content->packing = packing_of(content->head);
        if (content->packing == PACKING_NONE || packing_is_archive(content->packing))
            return TAKE(content);
        TRY(peel(content, err));
    }
}

void content_close(Content *content) {
    if (!content)
        return;
    for (Layer *layer; (layer = content->innermost); free(layer)) {
        content->innermost = layer->outer;
        content->unpacking->layers--;
        source_close(layer->source);
        gzip_close(layer->gzip);
        archive_close(layer->archive);
    }
    free(content->name);
    free(content);
}

bool content_walk(const Content *content, EntryVisit *visit, void *context, Error *err) {
    Unpacking *unpacking = content->unpacking;
    TRY(check_depth(unpacking, err));
    if (bytes_start_with(content->head, EMPTY_ZIP)) // libarchive would call it damaged
        return true;
    AUTO(archive_close) Archive *archive =
        archive_open(content->source, content->packing, unpacking, err);
    TRY(archive);
    unpacking->layers++;
    bool walked = archive_walk(archive, visit, context, err);
    unpacking->layers--;
    return walked;
}

bool content_verify(const Content *content, uint64_t bytes, Error *err) {
    return source_is_file(content->source) || source_skip(content->source, &bytes, err);
}
