#include "service/lstm/reference.h"

#include <math.h>
#include <string.h>

// One layer at one step.
typedef struct {
    double *x, *h, *c; // [inputs], [units], [units]
    double *gates;     // [units, GATES], after their activations
    double *d_h, *d_c; // [units]
} Step;

// A sequence's way through the model.
typedef struct {
    const Model *model;
    double *gradient;
    size_t length;  // events
    size_t width;   // the most inputs or units of any layer
    double *values; // [layers, 1 + length, STEP_ARRAYS, width]; step 0 is the zero state
} Trace;

enum { STEP_ARRAYS = 5 + GATES };

static Step step_at(const Trace *trace, int k, size_t t) {
    size_t w = trace->width;
    double *v = trace->values + (k * (trace->length + 1) + t) * STEP_ARRAYS * w;
    return (Step){
        .x = v, .h = v + w, .c = v + 2 * w, .d_h = v + 3 * w, .d_c = v + 4 * w, .gates = v + 5 * w};
}

static double *gradient_of(const Trace *trace, const float *parameter) {
    return trace->gradient + (parameter - trace->model->parameters);
}

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double dot(const float *weights, const double *x, int count) {
    double sum = 0;
    for (int j = 0; j < count; j++)
        sum += weights[j] * x[j];
    return sum;
}

static void dot_backward(double *d_x, const Trace *trace, const float *weights, const double *x,
                         int count, double d_sum) {
    for (int j = 0; j < count; j++) {
        gradient_of(trace, weights)[j] += d_sum * x[j];
        d_x[j] += d_sum * weights[j];
    }
}

//   i, f, o = sigmoid(W_ih x + W_hh h' + b)      c = f c' + i g
//         g =    tanh(W_ih x + W_hh h' + b)      h = o tanh(c)
static void step_forward(Step now, Step before, const Layer *layer) {
    const int units = layer->units, inputs = layer->inputs;
    for (int unit = 0; unit < units; unit++) {
        double *gate = now.gates + GATES * unit;
        for (int which = 0; which < GATES; which++) {
            int row = which * units + unit;
            double sum = dot(layer->weight_ih + row * inputs, now.x, inputs) +
                         dot(layer->weight_hh + row * units, before.h, units) + layer->bias[row];
            gate[which] = which == GATE_G ? tanh(sum) : sigmoid(sum);
        }
        now.c[unit] = gate[GATE_F] * before.c[unit] + gate[GATE_I] * gate[GATE_G];
        now.h[unit] = gate[GATE_O] * tanh(now.c[unit]);
    }
}

static void step_backward(double *d_x, Step before, Step now, const Layer *layer,
                          const Trace *trace) {
    const int units = layer->units, inputs = layer->inputs;
    for (int unit = 0; unit < units; unit++) {
        const double *gate = now.gates + GATES * unit;
        double i = gate[GATE_I], f = gate[GATE_F], g = gate[GATE_G], o = gate[GATE_O];
        double squashed = tanh(now.c[unit]);
        double d_c = now.d_c[unit] + now.d_h[unit] * o * (1 - squashed * squashed);
        double d_sum[GATES] = {
            [GATE_I] = d_c * g * i * (1 - i),
            [GATE_F] = d_c * before.c[unit] * f * (1 - f),
            [GATE_G] = d_c * i * (1 - g * g),
            [GATE_O] = now.d_h[unit] * squashed * o * (1 - o),
        };
        before.d_c[unit] = d_c * f;
        for (int which = 0; which < GATES; which++) {
            int row = which * units + unit;
            dot_backward(d_x, trace, layer->weight_ih + row * inputs, now.x, inputs, d_sum[which]);
            dot_backward(before.d_h, trace, layer->weight_hh + row * units, before.h, units,
                         d_sum[which]);
            *gradient_of(trace, layer->bias + row) += d_sum[which];
        }
    }
}

// The step whose h feeds layer k > 0 at step t. The decoder gets the latent at every step.
static Step source_of(const Trace *trace, int k, size_t t) {
    return step_at(trace, k - 1, k == trace->model->shape.layers ? trace->length : t);
}

// Runs sequence s through the first `layers` layers. The caller frees the values that it returns.
static double *forward(Trace *trace, int layers, const Sequences *sequences, size_t s, Error *err) {
    const Shape *shape = &trace->model->shape;
    trace->length = sequence_length(sequences, s);
    trace->width = (size_t)shape->inputs;
    for (int k = 0; k < shape->layers; k++)
        trace->width = MAX(trace->width, (size_t)shape->widths[k]);
    TRY(trace->values = allocate(layers * (trace->length + 1) * STEP_ARRAYS * trace->width,
                                 sizeof(double), err));
    const float *inputs = sequences->inputs + (size_t)sequences->starts[s] * shape->inputs;
    for (int k = 0; k < layers; k++)
        for (size_t t = 1; t <= trace->length; t++) {
            const Layer *layer = model_layer(trace->model, k);
            Step now = step_at(trace, k, t);
            for (int j = 0; j < layer->inputs; j++)
                now.x[j] = k ? source_of(trace, k, t).h[j] : *inputs++;
            step_forward(now, step_at(trace, k, t - 1), layer);
        }
    return trace->values;
}

// Returns the sequence's part of the loss, in which each absolute error has the given weight.
static double backward(const Trace *trace, const float *targets, double weight) {
    const Model *model = trace->model;
    const int top = 2 * model->shape.layers - 1, units = model->shape.widths[0];
    double loss = 0;
    for (size_t t = 1; t <= trace->length; t++)
        for (int j = 0; j < model->shape.targets; j++) {
            Step now = step_at(trace, top, t);
            const float *head = model->head_weight + j * units;
            double error = dot(head, now.h, units) + model->head_bias[j] - *targets++;
            double d_output = weight * ((error > 0) - (error < 0));
            loss += weight * fabs(error);
            dot_backward(now.d_h, trace, head, now.h, units, d_output);
            *gradient_of(trace, model->head_bias + j) += d_output;
        }
    double d_events[MAX_UNITS] = {}; // not learned
    for (int k = top; k >= 0; k--)
        for (size_t t = trace->length; t >= 1; t--)
            step_backward(k ? source_of(trace, k, t).d_h : d_events, step_at(trace, k, t - 1),
                          step_at(trace, k, t), model_layer(model, k), trace);
    return loss;
}

bool reference_encode(float *latents, const Model *model, const Sequences *sequences, Error *err) {
    const Shape *shape = &model->shape;
    for (size_t s = 0; s < sequences->count; s++) {
        Trace trace = {.model = model};
        AUTO(free) double *values = forward(&trace, shape->layers, sequences, s, err);
        TRY(values);
        for (int unit = 0; unit < shape_latent(shape); unit++)
            *latents++ = (float)step_at(&trace, shape->layers - 1, trace.length).h[unit];
    }
    return true;
}

bool reference_gradient(double *loss, double *gradient, const Model *model,
                        const Sequences *sequences, Error *err) {
    const size_t targets = (size_t)model->shape.targets;
    const double weight = 1 / (double)(sequences_events(sequences) * targets);
    *loss = 0;
    memset(gradient, 0, model->parameter_count * sizeof *gradient);
    for (size_t s = 0; s < sequences->count; s++) {
        Trace trace = {.model = model, .gradient = gradient};
        AUTO(free) double *values = forward(&trace, 2 * model->shape.layers, sequences, s, err);
        TRY(values);
        *loss += backward(&trace, sequences->targets + sequences->starts[s] * targets, weight);
    }
    return true;
}
