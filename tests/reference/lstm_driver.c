// Runs service/lstm on a case from test_gradients.py.
//
//   input    Header, then starts, inputs, targets and parameters as 32-bit words
//   output   floats: loss and gradient by the reference, the same by the kernels, and then the best
//            epoch and its parameters after ADAM_STEPS epochs of one batch
#include <stdio.h>

#include "service/lstm/reference.h"
#include "service/lstm/trainer.h"
#include "tests/support/kernel_gradient.h"

enum { ADAM_STEPS = 5 };

typedef struct {
    Shape shape;
    uint32_t sequences, events;
} Header;

static bool receive(void *words, size_t count, Error *err) {
    if (fread(words, 4, count, stdin) != count)
        FAIL(err, ERR_MALFORMED, "the input is cut short");
    return true;
}

static bool send(double first, const Model *model, Error *err) {
    if (fwrite(&(float){(float)first}, 4, 1, stdout) != 1 ||
        fwrite(model->parameters, 4, model->parameter_count, stdout) != model->parameter_count)
        FAIL_ERRNO(err, "cannot write the output");
    return true;
}

static bool answer(Model *model, const Sequences *sequences, Error *err) {
    AUTO(model_free) Model *gradient = model_create(&model->shape, err);
    AUTO(free) double *exact = allocate(model->parameter_count, sizeof *exact, err);
    double loss;
    TRY(gradient && exact && reference_gradient(&loss, exact, model, sequences, err));
    for (size_t i = 0; i < model->parameter_count; i++)
        gradient->parameters[i] = (float)exact[i];
    TRY(send(loss, gradient, err));
    TRY(kernel_gradient(&loss, gradient, model, sequences, err) && send(loss, gradient, err));
    TrainOptions options = {
        .epochs = ADAM_STEPS, .batch_size = (int64_t)sequences->count, .learning_rate = 0.001};
    TrainResult result;
    TRY(train_model(model, &result, sequences, sequences, &options, err));
    return send((double)result.best_epoch, model, err);
}

static bool run(Error *err) {
    Header header;
    TRY(receive(&header, sizeof header / 4, err));
    AUTO(model_free) Model *model = model_create(&header.shape, err);
    TRY(model);
    size_t inputs = (size_t)header.events * header.shape.inputs;
    size_t floats = inputs + (size_t)header.events * header.shape.targets;
    AUTO(free) uint32_t *starts = allocate(header.sequences + 1, sizeof *starts, err);
    AUTO(free) float *values = allocate(floats, sizeof *values, err);
    TRY(starts && values && receive(starts, header.sequences + 1, err));
    TRY(receive(values, floats, err) && receive(model->parameters, model->parameter_count, err));
    return answer(model, &(Sequences){header.sequences, starts, values, values + inputs}, err);
}

int main() {
    Error err;
    if (run(&err))
        return 0;
    (void)fprintf(stderr, "%s\n", err.detail);
    return 1;
}
