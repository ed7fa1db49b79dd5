#include "service/tasks/checkpoint.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "service/options/fields.h"

enum { FORMAT_VERSION = 1, MAX_HISTORY = 1 << 24, MAX_SPEC_DEPTH = 8, NAME_SIZE = 48 };

static const char TRAINING_LOSS[] = "/training/training_loss";
static const char VALIDATION_LOSS[] = "/training/validation_loss";

typedef struct {
    char name[NAME_SIZE];
    H5Shape shape;
    float *values;
} Tensor;

typedef struct {
    Tensor items[2 * MAX_LAYERS * 3 + 4];
    size_t count;
} Tensors;

// `columns` is 0 for a vector.
static void list(Tensors *all, const char *group, const char *name, float *values, int rows,
                 int columns) {
    Tensor *tensor = &all->items[all->count++];
    snprintf(tensor->name, NAME_SIZE, "%s/%s", group, name);
    tensor->shape = (H5Shape){columns ? 2 : 1, {(hsize_t)rows, (hsize_t)columns}};
    tensor->values = values;
}

static void list_layers(Tensors *all, const char *half, const Layer *layers, int count) {
    for (int k = 0; k < count; k++) {
        const Layer *layer = &layers[k];
        char group[24];
        snprintf(group, sizeof group, "/%s/%d", half, k);
        list(all, group, "weight_ih", layer->weight_ih, 4 * layer->units, layer->inputs);
        list(all, group, "weight_hh", layer->weight_hh, 4 * layer->units, layer->units);
        list(all, group, "bias", layer->bias, 4 * layer->units, 0);
    }
}

// The file's layout, for reading and writing alike.
static void list_tensors(Tensors *all, Model *model) {
    const Shape *shape = &model->shape;
    all->count = 0;
    list_layers(all, "encoder", model->encoder, shape->layers);
    list_layers(all, "decoder", model->decoder, shape->layers);
    list(all, "/head", "weight", model->head_weight, shape->targets, shape->widths[0]);
    list(all, "/head", "bias", model->head_bias, shape->targets, 0);
    list(all, "/output", "scale", model->scale, shape_latent(shape), 0);
    list(all, "/output", "offset", model->offset, shape_latent(shape), 0);
}

static bool read_tensor(hid_t file, const Tensor *tensor, Error *err) {
    TRY(h5_read_floats(tensor->values, file, tensor->name, &tensor->shape, err));
    size_t count = tensor->shape.size[0] * MAX(tensor->shape.size[1], 1);
    for (size_t i = 0; i < count; i++)
        if (!isfinite(tensor->values[i]))
            FAIL(err, ERR_UNREADABLE, "%s holds a value that is not finite", tensor->name);
    return true;
}

static bool read_features(FeatureList *list, hid_t file, const char *attribute, Error *err) {
    *list = (FeatureList){1, {FEATURE_U}};
    if (H5Aexists(file, attribute) <= 0)
        return true;
    AUTO(free) char *names = h5_read_text_attribute(file, attribute, "\n", err);
    TRY(names);
    list->count = 0;
    for (char *rest = names, *name; (name = strsep(&rest, "\n"));)
        if (!features_add(list, name, err)) {
            err->code = ERR_UNREADABLE;
            FAIL_CONTEXT(err, "the model's %s", attribute);
        }
    return true;
}

static bool has_layer(hid_t file, const char *half, int k) {
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "/%s/%d", half, k);
    return h5_exists(file, name);
}

static bool read_widths(Shape *shape, hid_t file, Error *err) {
    for (; has_layer(file, "encoder", shape->layers); shape->layers++) {
        char name[NAME_SIZE];
        snprintf(name, sizeof name, "/encoder/%d/weight_hh", shape->layers);
        H5Shape found;
        TRY(h5_shape(&found, file, name, err));
        if (found.rank != 2 || found.size[1] == 0 || found.size[0] != 4 * found.size[1])
            FAIL(err, ERR_UNREADABLE, "%s does not have the shape [4H, H]", name);
        if (shape->layers == MAX_LAYERS || found.size[1] > MAX_UNITS)
            FAIL(err, ERR_LIMIT, "a model has at most %d layers of %d units", MAX_LAYERS,
                 MAX_UNITS);
        shape->widths[shape->layers] = (int)found.size[1];
    }
    if (shape->layers == 0)
        FAIL(err, ERR_UNREADABLE, "the file is not a checkpoint: it has no /encoder/0");
    if (has_layer(file, "decoder", shape->layers))
        FAIL(err, ERR_UNREADABLE, "the decoder has more layers than the encoder's %d",
             shape->layers);
    return true;
}

static bool read_history(History *history, hid_t file, const char *name, Error *err) {
    if (!h5_exists(file, name))
        return true;
    H5Shape found;
    TRY(h5_shape(&found, file, name, err));
    if (found.size[0] > MAX_HISTORY)
        FAIL(err, ERR_UNREADABLE, "%s is longer than any training run", name);
    history->count = found.size[0];
    TRY(RESERVE(*history, history->count + 1, err));
    return h5_read_floats(history->items, file, name, &(H5Shape){1, {history->count}}, err);
}

static bool is_shallow(json_t *value, int levels) {
    const char *key;
    size_t index;
    json_t *member;
    json_object_foreach(value, key, member) {
        TRY(levels > 0 && is_shallow(member, levels - 1));
    }
    json_array_foreach(value, index, member) {
        TRY(levels > 0 && is_shallow(member, levels - 1));
    }
    return true;
}

static json_t *read_spec(hid_t file, Error *err) {
    if (H5Aexists(file, "spec") <= 0)
        return json_object();
    AUTO(free) char *text = h5_read_text_attribute(file, "spec", "", err);
    TRY(text);
    json_auto_t *spec = json_loads(text, 0, nullptr);
    if (!json_is_object(spec) || !is_shallow(spec, MAX_SPEC_DEPTH))
        FAIL(err, ERR_UNREADABLE, "the attribute \"spec\" is not a job's JSON object");
    return TAKE(spec);
}

Checkpoint *checkpoint_read(const char *path, Error *err) {
    AUTO(h5) hid_t file = H5I_INVALID_HID;
    int64_t version;
    TRY(h5_open(&file, path, err));
    if (!h5_read_integer_attribute(&version, file, "format_version", err))
        FAIL_CONTEXT(err, "not a checkpoint");
    if (version != FORMAT_VERSION)
        FAIL(err, ERR_UNREADABLE, "format_version is %" PRId64 ", and this release reads only %d",
             version, FORMAT_VERSION);
    AUTO(checkpoint_free) Checkpoint *checkpoint = NEW(Checkpoint, err);
    TRY(checkpoint && read_features(&checkpoint->inputs, file, "inputs", err) &&
        read_features(&checkpoint->targets, file, "targets", err));
    Shape shape = {.inputs = checkpoint->inputs.count, .targets = checkpoint->targets.count};
    TRY(read_widths(&shape, file, err) && (checkpoint->model = model_create(&shape, err)));
    Tensors tensors;
    list_tensors(&tensors, checkpoint->model);
    for (size_t i = 0; i < tensors.count; i++)
        TRY(read_tensor(file, &tensors.items[i], err));
    TRY(read_history(&checkpoint->training_loss, file, TRAINING_LOSS, err));
    TRY(read_history(&checkpoint->validation_loss, file, VALIDATION_LOSS, err));
    TRY(checkpoint->spec = read_spec(file, err));
    return TAKE(checkpoint);
}

static bool write_history(hid_t file, const char *name, const History *history, Error *err) {
    return history->count == 0 ||
           h5_write_floats(file, name, &(H5Shape){1, {history->count}}, history->items, err);
}

static bool write_features(hid_t file, const char *attribute, const FeatureList *list, Error *err) {
    const char *names[FEATURE_COUNT];
    for (int i = 0; i < list->count; i++)
        names[i] = feature_names[list->items[i]];
    return h5_write_texts_attribute(file, attribute, names, (size_t)list->count, err);
}

bool checkpoint_write_into(hid_t file, const Checkpoint *checkpoint, Error *err) {
    AUTO(free) char *spec = fields_dump(checkpoint->spec, err);
    TRY(spec);
    TRY(h5_write_integer_attribute(file, "format_version", FORMAT_VERSION, err));
    TRY(h5_write_text_attribute(file, "spec", spec, err));
    TRY(write_features(file, "inputs", &checkpoint->inputs, err));
    TRY(write_features(file, "targets", &checkpoint->targets, err));
    Tensors tensors;
    list_tensors(&tensors, checkpoint->model);
    for (const Tensor *tensor = tensors.items; tensor < tensors.items + tensors.count; tensor++)
        TRY(h5_write_floats(file, tensor->name, &tensor->shape, tensor->values, err));
    TRY(write_history(file, TRAINING_LOSS, &checkpoint->training_loss, err));
    return write_history(file, VALIDATION_LOSS, &checkpoint->validation_loss, err);
}

bool checkpoint_write(const Checkpoint *checkpoint, const char *path, Error *err) {
    AUTO(h5) hid_t file = H5I_INVALID_HID;
    return h5_create(&file, path, err) && checkpoint_write_into(file, checkpoint, err) &&
           h5_finish(&file, err);
}

void checkpoint_free(Checkpoint *checkpoint) {
    if (!checkpoint)
        return;
    model_free(checkpoint->model);
    json_decref(checkpoint->spec);
    free(checkpoint->training_loss.items);
    free(checkpoint->validation_loss.items);
    free(checkpoint);
}

static json_t *describe_features(const FeatureList *list) {
    json_t *names = json_array();
    for (int i = 0; i < list->count; i++)
        json_array_append_new(names, json_string(feature_names[list->items[i]]));
    return names;
}

json_t *checkpoint_describe(const char *path, Error *err) {
    AUTO(checkpoint_free) Checkpoint *checkpoint = checkpoint_read(path, err);
    TRY(checkpoint);
    const Model *model = checkpoint->model;
    json_t *layers = json_array();
    for (int k = 0; k < model->shape.layers; k++)
        json_array_append_new(layers, json_integer(model->shape.widths[k]));
    float best = INFINITY;
    for (size_t i = 0; i < checkpoint->validation_loss.count; i++)
        best = fminf(best, checkpoint->validation_loss.items[i]);
    return json_pack("{so so so sI so? sO}", "layers", layers, "inputs",
                     describe_features(&checkpoint->inputs), "targets",
                     describe_features(&checkpoint->targets), "parameters",
                     (json_int_t)model->parameter_count, "validation_loss", json_real(best), "spec",
                     checkpoint->spec);
}
