// The autoencoder in plain loops and double precision: the definition that the kernels are held to.
#pragma once

#include "service/lstm/model.h"

// latents: [sequences->count, latent]
bool reference_encode(float *latents, const Model *model, const Sequences *sequences, Error *err);

// The mean absolute error over all events and targets, and its gradient, which is laid out like
// model->parameters.
bool reference_gradient(double *loss, double *gradient, const Model *model,
                        const Sequences *sequences, Error *err);
