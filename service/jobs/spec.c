// The rules that tie a job's fields to each other, to its model and to its input.
#include "service/jobs/spec.h"

#include <string.h>
#include <strings.h>

#include "service/jobs/cost.h"

static bool check_window(const WindowSpec *window, Error *err) {
    if ((window->events > 0) + (window->duration_us > 0) + window->whole != 1)
        FAIL(err, ERR_INVALID,
             "\"window\" needs exactly one of \"events\", \"duration_us\" and \"whole\"");
    if (window->origin_us != FIELD_UNSET && window->duration_us == FIELD_UNSET)
        FAIL(err, ERR_INVALID, "\"window.origin_us\" goes only with \"window.duration_us\"");
    if (window->ends_us && window->whole)
        FAIL(err, ERR_INVALID,
             "\"window.ends_us\" needs \"window.events\" or \"window.duration_us\"; the window, "
             "perhaps the model's, is the whole clip");
    if (window->ends_us && (window->origin_us != FIELD_UNSET || window->tail == TAIL_DROP))
        FAIL(err, ERR_INVALID,
             "\"window.ends_us\" places every window itself, so it does not go with "
             "\"origin_us\" or a dropped \"tail\"");
    return true;
}

static bool parse_features(FeatureList *list, const json_t *names, const char *field, Error *err) {
    for (size_t i = 0; i < json_array_size(names); i++)
        if (!features_add(list, json_string_value(json_array_get(names, i)), err))
            FAIL_CONTEXT(err, "\"%s\"", field);
    return true;
}

// Each field by itself.
static json_t *parse_fields(JobSpec *spec, const json_t *given, Error *err) {
    if (!json_is_object(given))
        FAIL(err, ERR_INVALID, "a job is a JSON object, such as {\"type\": \"encode\", ...}");
    const char *type = json_string_value(json_object_get(given, "type"));
    bool train = type && strcasecmp(type, "train") == 0;
    if (!train && !(type && strcasecmp(type, "encode") == 0))
        FAIL(err, ERR_INVALID, "\"type\" must be one of train, encode");
    *spec = (JobSpec){};
    return fields_parse(spec, train ? train_fields : encode_fields, given, err);
}

json_t *job_spec_parse(JobSpec *spec, const json_t *resolved, Error *err) {
    json_auto_t *parsed = parse_fields(spec, resolved, err);
    TRY(parsed && check_window(&spec->window, err));
    if (spec->t_end_us != FIELD_UNSET && spec->t_end_us <= spec->t_start_us)
        FAIL(err, ERR_INVALID, "\"t_end_us\" must be later than \"t_start_us\"");
    TRY(parse_features(&spec->input_list, spec->inputs, "inputs", err) &&
        parse_features(&spec->target_list, spec->targets, "targets", err));
    return TAKE(parsed);
}

static void set_default(json_t *object, const char *name, json_t *value) {
    if (value && !json_object_get(object, name))
        json_object_set(object, name, value);
}

// A window that names no kind, such as {"tail": "drop"}, changes the default one.
static void inherit_window(json_t *request, const json_t *model_spec) {
    const json_t *trained = json_object_get(model_spec, "window");
    json_auto_t *window = trained ? json_deep_copy(trained)
                                  : json_loads(fields_find(train_fields, "window")->fallback, 0, 0);
    json_object_del(window, "origin_us"); // times on another recording's clock
    json_object_del(window, "ends_us");
    json_t *given = json_object_get(request, "window");
    if (json_object_get(given, "ends_us"))
        json_object_del(window, "tail");
    if (json_object_get(given, "events") || json_object_get(given, "duration_us") ||
        json_object_get(given, "whole"))
        return;
    json_object_update(window, given);
    json_object_set(request, "window", window);
}

// An object changes the model's filters; true and false replace them.
static void inherit_denoise(json_t *request, const json_t *model_spec) {
    json_t *trained = json_object_get(model_spec, "denoise");
    json_auto_t *changed = json_copy(trained);
    if (json_object_update(changed, json_object_get(request, "denoise")) == 0)
        json_object_set(request, "denoise", changed);
    set_default(request, "denoise", trained);
}

static void inherit(json_t *request, const json_t *model_spec) {
    inherit_window(request, model_spec);
    inherit_denoise(request, model_spec);
    set_default(request, "polarity", json_object_get(model_spec, "polarity"));
    set_default(request, "downscale", json_object_get(model_spec, "downscale"));
}

bool job_spec_check_defaults(const json_t *model_spec, Error *err) {
    json_auto_t *request = json_pack("{ss}", "type", "encode");
    inherit(request, model_spec);
    json_auto_t *parsed = job_spec_parse(&(JobSpec){}, request, err);
    return parsed != nullptr;
}

static bool settle_training(json_t *request, const json_t *checked, const json_t *model,
                            Error *err) {
    if (json_object_get(request, "epochs")) {
        json_auto_t *zero = json_integer(0);
        set_default(request, "min_steps", zero);
        set_default(request, "patience", zero);
    }
    // The weights settle these.
    static const char *const fixed[] = {"layers", "inputs", "targets"};
    for (size_t i = 0; model && i < COUNT_OF(fixed); i++) {
        json_t *trained = json_object_get(model, fixed[i]);
        if (json_object_get(request, fixed[i]) &&
            !json_equal(json_object_get(checked, fixed[i]), trained))
            FAIL(err, ERR_INVALID, "\"%s\" differs from that of \"init_model\"; leave it out",
                 fixed[i]);
        json_object_set(request, fixed[i], trained);
    }
    return true;
}

// Fills in what neither the request nor its model has settled.
static bool apply_preset(json_t *request, const JobSpec *given, const json_t *model, Error *err) {
    Preset preset = given->preset;
    if (model) {
        const char *trained =
            json_string_value(json_object_get(json_object_get(model, "spec"), "preset"));
        preset = trained && strcmp(trained, "rich") == 0 ? PRESET_RICH : PRESET_PAPER;
        if (json_object_get(request, "preset") && given->preset != preset)
            FAIL(err, ERR_INVALID, "\"preset\" differs from that of \"init_model\"; leave it out");
    }
    json_auto_t *defaults = json_loads(preset_defaults[preset], 0, nullptr);
    json_object_update_missing(request, defaults);
    return true;
}

// Leaves in the spec only what its representation takes. A model that it was given, but does not
// use, stays as the source of its defaults.
static bool drop_foreign_options(json_t *resolved, const json_t *request, const JobSpec *spec,
                                 Error *err) {
    for (int i = 0; representation_names[i]; i++) {
        const char *option = representations[i]->option;
        if (!option || i == spec->representation)
            continue;
        if (json_object_get(request, option))
            FAIL(err, ERR_INVALID, "\"%s\" goes only with \"representation\" %s", option,
                 representation_names[i]);
        json_object_del(resolved, option);
    }
    if (!representations[spec->representation]->uses_model && !json_object_get(request, "model"))
        json_object_del(resolved, "model");
    return true;
}

static int64_t integer(const json_t *object, const char *name) {
    return json_integer_value(json_object_get(object, name));
}

// Without the events, a range tells how long a clip lasts but not how many events it keeps. One is
// assumed, which leaves that part of the limits to the task.
static void estimate_range(Clip *clip, Extent *extent, const JobSpec *spec) {
    double events_per_us = (double)clip->events / (double)(clip->t_last_us + 1 - clip->t_first_us);
    clip_narrow_range(clip, spec->t_start_us, spec->t_end_us);
    int64_t t_last_us =
        spec->t_end_us == NO_TIME ? clip->t_last_us : MIN(clip->t_last_us, spec->t_end_us - 1);
    int64_t t_first_us = MAX(clip->t_first_us, spec->t_start_us);
    if (t_first_us > clip->t_first_us || t_last_us < clip->t_last_us) {
        clip->events = t_first_us <= t_last_us;
        extent->events += events_per_us * (double)MAX(t_last_us - t_first_us, 0);
    }
    clip->t_first_us = t_first_us;
    clip->t_last_us = t_last_us;
}

static bool add_recordings(Extent *extent, const JobSpec *spec, const Lookup *lookup, Error *err) {
    for (size_t i = 0; i < json_array_size(spec->recordings); i++) {
        const char *id = json_string_value(json_array_get(spec->recordings, i));
        json_auto_t *found = lookup->recording(lookup->context, id, err);
        if (!found)
            FAIL_CONTEXT(err, "\"recordings\"");
        Clip clip = {.name = id,
                     .events = (uint64_t)integer(found, "events"),
                     .t_first_us = integer(found, "t_first_us"),
                     .t_last_us = integer(found, "t_last_us"),
                     .t_start_us = NO_TIME,
                     .t_end_us = NO_TIME,
                     .width = (uint32_t)integer(found, "width"),
                     .height = (uint32_t)integer(found, "height")};
        estimate_range(&clip, extent, spec);
        TRY(extent_add(extent, spec, &clip, err));
    }
    return true;
}

static ClipSet *open_split(const char *path, const char *field, const char *split, Error *err) {
    AUTO(clips_free) ClipSet *clips = clips_create(err);
    TRY(clips);
    if (!clips_add_dataset(clips, path, split, err))
        FAIL_CONTEXT(err, "\"%s\"", field);
    return TAKE(clips);
}

static bool add_dataset(Extent *extent, const JobSpec *spec, bool split_given, const Lookup *lookup,
                        Error *err) {
    AUTO(free) char *path = lookup->dataset(lookup->context, spec->dataset, err);
    if (!path)
        FAIL_CONTEXT(err, "\"dataset\"");
    AUTO(clips_free) ClipSet *clips = open_split(path, "split", spec->split, err);
    TRY(clips);
    if (spec->type == JOB_TRAIN && !split_given && clips_dataset(clips)->splits.count > 0)
        FAIL(err, ERR_INVALID,
             "the dataset has splits, so training needs \"split\", lest it learn the test data; "
             "choose from: %s",
             dataset_list_splits(clips_dataset(clips)).text);
    if (spec->validation_split) {
        AUTO(clips_free) ClipSet *held_out =
            open_split(path, "validation_split", spec->validation_split, err);
        TRY(held_out);
        if (strcasecmp(spec->split, ALL_SPLITS) == 0 ||
            strcasecmp(spec->validation_split, ALL_SPLITS) == 0 ||
            strcasecmp(spec->validation_split, spec->split) == 0)
            FAIL(err, ERR_INVALID, "\"validation_split\" must not overlap \"split\"");
    }
    return clips_restrict(clips, spec->t_start_us, spec->t_end_us, err) &&
           extent_add_all(extent, spec, clips, err);
}

// Refuses at once what the task would refuse later, as far as the inputs' totals tell.
static bool check_input(const JobSpec *spec, bool split_given, const json_t *model,
                        const Lookup *lookup, int64_t *core_seconds, Error *err) {
    Extent extent = {};
    TRY(spec->dataset ? add_dataset(&extent, spec, split_given, lookup, err)
                      : add_recordings(&extent, spec, lookup, err));
    *core_seconds = job_core_seconds(spec, &extent, model);
    const json_t *layers = json_object_get(model, "layers");
    json_int_t latent = json_integer_value(json_array_get(layers, json_array_size(layers) - 1));
    return spec->type == JOB_TRAIN || extent_settle(&extent, spec, (size_t)latent, err);
}

json_t *job_spec_resolve(const json_t *request, const Lookup *lookup, int64_t *core_seconds,
                         Error *err) {
    JobSpec given;
    json_auto_t *checked = parse_fields(&given, request, err);
    TRY(checked);
    if (!given.recordings == !given.dataset)
        FAIL(err, ERR_INVALID,
             "a job needs one input: \"recordings\", a list of ids, or \"dataset\"");
    if (!given.dataset && (given.split || given.validation_split))
        FAIL(err, ERR_INVALID, "\"%s\" goes only with a dataset",
             given.split ? "split" : "validation_split");

    const char *model_id = given.init_model;
    if (given.type == JOB_ENCODE &&
        (representations[given.representation]->uses_model || json_object_get(request, "model")))
        model_id = given.model;
    json_auto_t *model = model_id ? lookup->model(lookup->context, model_id, err) : nullptr;
    if (model_id && !model)
        FAIL_CONTEXT(err, "\"%s\"", given.type == JOB_TRAIN ? "init_model" : "model");

    json_auto_t *filled = json_copy((json_t *)request);
    json_object_del(filled, "reuse");
    inherit(filled, json_object_get(model, "spec"));
    if (given.dataset && !given.split)
        json_object_set_new(filled, "split", json_string(ALL_SPLITS));
    if (given.type == JOB_TRAIN)
        TRY(settle_training(filled, checked, model, err) &&
            apply_preset(filled, &given, model, err));
    JobSpec spec;
    json_auto_t *resolved = job_spec_parse(&spec, filled, err);
    TRY(resolved && check_input(&spec, given.split != nullptr, model, lookup, core_seconds, err));
    TRY(spec.type == JOB_TRAIN || drop_foreign_options(resolved, request, &spec, err));
    return TAKE(resolved);
}
