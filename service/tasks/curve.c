#include "service/tasks/curve.h"

#include <math.h>

static int64_t stride_of(int64_t last_epoch) {
    int64_t stride = 1;
    while ((last_epoch - 1) / stride >= CURVE_POINTS)
        stride *= 2;
    return stride;
}

bool curve_keeps(int64_t epoch, int64_t last_epoch) {
    return epoch == last_epoch || (epoch - 1) % stride_of(last_epoch) == 0;
}

bool curve_add(Curve *curve, Loss loss) {
    int64_t last_epoch = curve->count ? curve->points[curve->count - 1].epoch : 0;
    if (loss.epoch <= last_epoch || !isfinite(loss.training_loss + loss.validation_loss))
        return false;
    // While the stride stays the same, only the latest point can be off it.
    size_t kept =
        curve->count && stride_of(last_epoch) == stride_of(loss.epoch) ? curve->count - 1 : 0;
    for (size_t i = kept; i < curve->count; i++)
        if (curve_keeps(curve->points[i].epoch, loss.epoch))
            curve->points[kept++] = curve->points[i];
    curve->points[kept] = loss;
    curve->count = kept + 1;
    return true;
}

json_t *curve_to_json(const Loss *points, size_t count) {
    json_t *epochs = json_array(), *training = json_array(), *validation = json_array();
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(epochs, json_integer(points[i].epoch));
        json_array_append_new(training, json_real(points[i].training_loss));
        json_array_append_new(validation, json_real(points[i].validation_loss));
    }
    return json_pack("{so so so}", "epochs", epochs, "training_loss", training, "validation_loss",
                     validation);
}

size_t curve_json_count(const json_t *curve) {
    return json_array_size(json_object_get(curve, "epochs"));
}

Loss curve_json_at(const json_t *curve, size_t index) {
    return (Loss){
        json_integer_value(json_array_get(json_object_get(curve, "epochs"), index)),
        json_number_value(json_array_get(json_object_get(curve, "training_loss"), index)),
        json_number_value(json_array_get(json_object_get(curve, "validation_loss"), index))};
}
