// Every order gets points for how well the values suit their roles. In a real recording the
// misfits decide by a wide margin; the lesser clues matter in files of a few events. A few misfits
// cost little, so that a stray polarity is reported as such, and does not turn the table around.
#include "service/events/column_order.h"

#include <string.h>

#include "common/limits.h"

// Points. One misfit can be outweighed by the clues, and many cannot.
enum {
    FEW_STEPS_BACK = -2,
    FEW_MISFITS = -3,
    MANY_STEPS_BACK = -12,
    MANY_MISFITS = -24,
    HABITUAL = 5,
    CLUE = 2,
    STRONG_CLUE = 5,
};

typedef struct {
    int points[ROLE_COUNT];
    int64_t largest; // of the values, up to MAX_SENSOR_SIDE
} Profile;

typedef struct {
    Role roles[MAX_COLUMNS];
    size_t of[ROLE_COUNT];
    int points;
    int64_t side; // of the sensor that it implies
} Order;

OrderName column_order_name(const Role *roles, size_t width) {
    OrderName name = {0};
    for (size_t i = 0; i < width; i++) {
        name.text[2 * i] = "xytp_"[roles[i]];
        name.text[2 * i + 1] = i + 1 < width ? ',' : '\0';
    }
    return name;
}

static Value value_at(const Sample *sample, size_t row, size_t column) {
    return sample->values[row * sample->width + column];
}

static double real_at(const Sample *sample, size_t row, size_t column) {
    Value value = value_at(sample, row, column);
    return (double)value.whole + (double)value.billionths / BILLION;
}

static int time_points(const Sample *sample, size_t column) {
    double low = real_at(sample, 0, column), high = low;
    for (size_t row = 1; row < sample->rows; row++) {
        low = MIN(low, real_at(sample, row, column));
        high = MAX(high, real_at(sample, row, column));
    }
    size_t forward = 0, back = 0, far_back = 0;
    for (size_t row = 1; row < sample->rows; row++) {
        double step = real_at(sample, row, column) - real_at(sample, row - 1, column);
        forward += step > 0;
        back += step < 0;
        far_back += step < (low - high) / 16;
    }
    if (far_back > MAX(1, sample->rows / 64) || back > MAX(1, sample->rows / 2))
        return MANY_STEPS_BACK;
    if (far_back > 0 && sample->rows > 4) // enough rows for a sorted rival to be no accident
        return FEW_MISFITS;
    if (back > 0)
        return FEW_STEPS_BACK + (forward > back ? CLUE : 0);
    return 4 * forward >= sample->rows ? CLUE : 0;
}

static int misfit_points(size_t misfits, size_t rows) {
    if (misfits == 0)
        return 0;
    return misfits <= MAX(1, rows / 8) ? FEW_MISFITS : MANY_MISFITS;
}

static Profile profile_column(const Sample *sample, size_t column) {
    Profile profile = {0};
    size_t fractions = 0, off_sensor = 0, not_polarity = 0;
    for (size_t row = 0; row < sample->rows; row++) {
        Value value = value_at(sample, row, column);
        fractions += value.billionths != 0;
        off_sensor += value.whole < 0 || value.whole >= MAX_SENSOR_SIDE;
        not_polarity += value.whole < -1 || value.whole > 1;
        profile.largest = MAX(profile.largest, MIN(value.whole, MAX_SENSOR_SIDE));
    }
    int fractional = fractions > 0 ? MANY_MISFITS : 0;
    profile.points[ROLE_X] = fractional + misfit_points(off_sensor, sample->rows);
    profile.points[ROLE_Y] = profile.points[ROLE_X];
    profile.points[ROLE_P] = fractional + misfit_points(not_polarity, sample->rows);
    profile.points[ROLE_T] = time_points(sample, column);
    return profile;
}

// Whether the roles come from left to right as in `letters`.
static bool is_order(const Order *order, const char *letters) {
    size_t previous = 0;
    for (; *letters; letters++) {
        size_t column = order->of[strcspn("xytp", (char[]){*letters, '\0'})];
        if (column < previous)
            return false;
        previous = column;
    }
    return true;
}

static void score_order(Order *order, const Profile *profiles, const Sample *sample) {
    for (Role role = 0; role < ROLE_COUNT; role++)
        order->points += profiles[order->of[role]].points[role];
    bool time_first = is_order(order, "txyp");
    if (time_first || is_order(order, "xypt") || is_order(order, "xytp"))
        order->points += HABITUAL;
    if (time_first && real_at(sample, 0, order->of[ROLE_T]) == 0)
        order->points += CLUE;
    order->side = MAX(profiles[order->of[ROLE_X]].largest, profiles[order->of[ROLE_Y]].largest);
    // Among one-digit numbers, size says nothing against the commonest order.
    order->side = MAX(order->side, time_first ? 1 : 4);
}

// Times that are mistaken for coordinates make the sensor much larger.
static int points_against(const Order *order, const Order *rival) {
    if (rival->side >= 32 * order->side)
        return order->points + STRONG_CLUE;
    return order->points + (rival->side >= 4 * order->side ? CLUE : 0);
}

static bool give_same_events(const Order *a, const Order *b, const Sample *sample) {
    for (size_t row = 0; row < sample->rows; row++)
        for (Role role = 0; role < ROLE_COUNT; role++)
            if (real_at(sample, row, a->of[role]) != real_at(sample, row, b->of[role]))
                return false;
    return true;
}

// Fills in the assignment whose base-4 digits are `code`. False if it leaves a role out, or puts
// y before x with neither named, which no values could show.
static bool make_order(Order *order, unsigned code, const Role *named, const size_t *unnamed,
                       size_t count, size_t width) {
    *order = (Order){0};
    memcpy(order->roles, named, width * sizeof *named);
    for (size_t i = 0; i < count; i++, code /= ROLE_COUNT)
        order->roles[unnamed[i]] = code % ROLE_COUNT;
    unsigned present = 0;
    for (size_t column = 0; column < width; column++)
        if (order->roles[column] != ROLE_NONE) {
            order->of[order->roles[column]] = column;
            present |= 1U << order->roles[column];
        }
    size_t x = order->of[ROLE_X], y = order->of[ROLE_Y];
    return present == (1U << ROLE_COUNT) - 1 &&
           (x < y || named[x] != ROLE_NONE || named[y] != ROLE_NONE);
}

// An order that is at least as likely as `order` and reads the sample differently, or NULL.
static const Order *find_rival(const Order *order, const Order *orders, size_t count,
                               const Sample *sample) {
    for (const Order *rival = orders; rival < orders + count; rival++)
        if (rival != order && points_against(rival, order) >= points_against(order, rival) &&
            !give_same_events(order, rival, sample))
            return rival;
    return NULL;
}

bool column_order_infer(Role *roles, const size_t *unnamed, size_t count, const Sample *sample,
                        Error *err) {
    Profile profiles[MAX_COLUMNS];
    for (size_t column = 0; column < sample->width; column++)
        profiles[column] = profile_column(sample, column);

    Order orders[24 + 1]; // the permutations of four roles, and the one being tried
    size_t found = 0, best = 0;
    for (unsigned code = 0; code < 1U << (2 * count); code++)
        if (make_order(&orders[found], code, roles, unnamed, count, sample->width))
            score_order(&orders[found++], profiles, sample);
    for (size_t i = 1; i < found; i++)
        if (points_against(&orders[i], &orders[best]) > points_against(&orders[best], &orders[i]))
            best = i;

    const Order *rival = find_rival(&orders[best], orders, found, sample);
    if (rival)
        FAIL(err, ERR_AMBIGUOUS,
             "the values do not settle the order of the columns; name it with the columns option, "
             "such as columns=%s or columns=%s",
             column_order_name(orders[best].roles, sample->width).text,
             column_order_name(rival->roles, sample->width).text);
    memcpy(roles, orders[best].roles, sample->width * sizeof *roles);
    return true;
}
