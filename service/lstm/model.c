#include "service/lstm/model.h"

#include <math.h>
#include <string.h>

#include "common/random.h"

static bool within(int value, int most) {
    return value >= 1 && value <= most;
}

static bool check_shape(const Shape *shape, Error *err) {
    if (!within(shape->layers, MAX_LAYERS))
        FAIL(err, ERR_INVALID, "a model has 1 to %d layers, not %d", MAX_LAYERS, shape->layers);
    for (int k = 0; k < shape->layers; k++)
        if (!within(shape->widths[k], MAX_UNITS))
            FAIL(err, ERR_INVALID, "a layer has 1 to %d units, not %d", MAX_UNITS,
                 shape->widths[k]);
    if (!within(shape->inputs, MAX_UNITS) || !within(shape->targets, MAX_UNITS))
        FAIL(err, ERR_INVALID, "a model has 1 to %d inputs and targets, not %d and %d", MAX_UNITS,
             shape->inputs, shape->targets);
    return true;
}

static float *next_view(Model *model, int count) {
    float *view = model->parameters ? model->parameters + model->parameter_count : nullptr;
    model->parameter_count += (size_t)count;
    return view;
}

// Counts the parameters and, once they are allocated, points the views into them.
static void lay_out(Model *model) {
    const Shape *shape = &model->shape;
    model->parameter_count = 0;
    int inputs = shape->inputs;
    for (int k = 0; k < 2 * shape->layers; k++) {
        Layer *layer = k < shape->layers ? &model->encoder[k] : &model->decoder[k - shape->layers];
        int units = shape->widths[MIN(k, 2 * shape->layers - 1 - k)];
        *layer = (Layer){.inputs = inputs, .units = units};
        layer->weight_ih = next_view(model, GATES * units * inputs);
        layer->weight_hh = next_view(model, GATES * units * units);
        layer->bias = next_view(model, GATES * units);
        inputs = units;
    }
    model->head_weight = next_view(model, shape->targets * inputs);
    model->head_bias = next_view(model, shape->targets);
}

Model *model_create(const Shape *shape, Error *err) {
    TRY(check_shape(shape, err));
    AUTO(model_free) Model *model = NEW(Model, err);
    TRY(model);
    model->shape = *shape;
    lay_out(model);
    TRY(model->parameters = allocate(model->parameter_count, sizeof(float), err));
    lay_out(model);
    for (int unit = 0; unit < MAX_UNITS; unit++)
        model->scale[unit] = 1;
    return TAKE(model);
}

void model_free(Model *model) {
    if (model)
        free(model->parameters);
    free(model);
}

static void draw(float *values, int count, double bound, Random *random) {
    for (int i = 0; i < count; i++)
        values[i] = (float)random_between(random, -bound, bound);
}

// PyTorch draws input weights within 1 / sqrt(units). Each layer then shrinks its signal, little of
// the input reaches the head, and the loss sits on a plateau for up to 2,000 steps. Here they are
// larger and follow the number of inputs, and the head starts in the middle of the targets' range.
void model_randomize(Model *model, uint64_t seed) {
    Random random = {seed};
    const Shape *shape = &model->shape;
    for (int k = 0; k < 2 * shape->layers; k++) {
        const Layer *layer = model_layer(model, k);
        int rows = GATES * layer->units;
        draw(layer->weight_ih, rows * layer->inputs, 2 / sqrt(layer->inputs), &random);
        draw(layer->weight_hh, rows * layer->units, 1 / sqrt(layer->units), &random);
        draw(layer->bias, rows, 0.1, &random);
    }
    draw(model->head_weight, shape->targets * shape->widths[0], 1 / sqrt(shape->widths[0]),
         &random);
    for (int target = 0; target < shape->targets; target++)
        model->head_bias[target] = 0.5F;
}

bool shape_can_align(const Shape *shape) {
    for (int k = 0; k < shape->layers; k++)
        if (shape->widths[k] < shape->targets)
            return false;
    return shape_latent(shape) == shape->targets;
}

// Opens a unit's input and output gates and shuts its forget gate: it passes on one input.
static void pass_through(const Layer *layer, int unit) {
    static const float biases[GATES] = {[GATE_I] = 2, [GATE_F] = -4, [GATE_O] = 2};
    const float gain = 1.29F; // 1 / sigmoid(2)^2, for a slope of 1 at 0
    for (int gate = 0; gate < GATES; gate++) {
        size_t row = (size_t)gate * layer->units + unit;
        memset(layer->weight_ih + row * layer->inputs, 0, layer->inputs * sizeof(float));
        memset(layer->weight_hh + row * layer->units, 0, layer->units * sizeof(float));
        layer->weight_ih[row * layer->inputs + unit] = gate == GATE_G ? gain : 0;
        layer->bias[row] = biases[gate];
    }
}

void model_align(Model *model) {
    const Shape *shape = &model->shape;
    for (int j = 0; j < shape->targets; j++) {
        for (int k = 0; k < shape->layers; k++)
            pass_through(&model->decoder[k], j);
        // So that a target of 1 needs a latent of about 0.4, where tanh is still nearly straight.
        for (int unit = 0; unit < shape->widths[0]; unit++)
            model->head_weight[j * shape->widths[0] + unit] = unit == j ? 3 : 0;
        model->head_bias[j] = 0;
    }
}
