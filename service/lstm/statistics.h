// What the trainer measures on its data, beside the loss.
#pragma once

#include "service/lstm/model.h"

// The loss of guessing each sequence's own mean.
double baseline_loss(const Sequences *sequences, int targets);

// The loss on `validation` of guessing the training data's median everywhere. This is the plateau:
// the best that a model does while its latent carries nothing.
double constant_loss(const Sequences *training, const Sequences *validation, int targets);

// Sets scale and offset so that each latent unit spans 0.1 to 1, and rises with inputs[0]. An
// aligned unit keeps its sign and spans 0 to 1, so that it is dark where its target is absent.
bool fit_output(Model *model, const Sequences *training, bool aligned, Error *err);
