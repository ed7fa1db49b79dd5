// Every order gets the likelihood of the values in its roles, and one is taken only if it is far
// likelier than each that would give other events. In a real recording the misfits decide by a wide
// margin. In a file of a few events, the sizes of the numbers do: a reading is the less likely the
// larger the sensor, the first time and the steps that it implies.
#include "service/events/tables/column_order.h"

#include <math.h>
#include <string.h>

#include "common/limits.h"

// All scores are log10 of a likelihood, so -3 is one chance in a thousand.
static constexpr double MARGIN = 2.3;
// Beyond the margin, so that a y of 0 or 1 does not put the polarity's place in doubt.
static constexpr double UNUSUAL_ORDER = -2.6;
// Given back to an unusual rival that finds its times in another column of larger numbers.
static constexpr double OTHER_TIMES = 1.6;
// A few misfits cost little, so that a stray is reported as such, and does not turn the table
// around.
static constexpr double FEW_MISFITS = -3;
static constexpr double MANY_MISFITS = -80;
static constexpr double SMALL_STEP_BACK = -1.5;
static constexpr double CLOCK_RESET = -3;
static constexpr double UNSORTED_ROW = -1.5;
static constexpr double UNSORTED = -20;
static constexpr double STARTS_AT_ZERO = -0.5;
static constexpr double TIME_STANDS_STILL = -1;
static constexpr double ROUND_TIMES = -1.3;
static constexpr double BEYOND_CAMERAS = -1.5;
// `0 5 7 1` is typed by hand, and people who start at 0 begin with the time.
static constexpr double TYPED_EXAMPLE = 1.5;

enum {
    // Sizes count in this many rows only. Neighbouring events are alike, so more add no evidence.
    SIZED_ROWS = 4,
    CAMERA_SIDE = 1280,
};

typedef struct {
    double scores[ROLE_COUNT];
    int64_t largest; // of the values that could be coordinates
    bool is_polarity;
} Profile;

typedef struct {
    Role roles[MAX_COLUMNS];
    size_t of[ROLE_COUNT];
    double score;
    bool unusual;
} Order;

OrderName column_order_name(const Role *roles, size_t width) {
    OrderName name = {};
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

// Of one whole number, where every order of magnitude is as likely as the next.
static double size_score(double value) {
    return -log10(1 + M_E * fabs(value));
}

static double sorting_score(const Sample *sample, size_t column) {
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
        return MAX(UNSORTED, UNSORTED_ROW * (double)sample->rows);
    if (back > 0)
        return far_back > 0 ? CLOCK_RESET : SMALL_STEP_BACK;
    return 4 * forward < sample->rows - 1 ? TIME_STANDS_STILL : 0;
}

// Times such as 100, 200 and 300 are seldom coordinates.
static double roundness_score(const Sample *sample, size_t column, size_t rows) {
    int zeros = 3, nonzero = 0;
    for (size_t row = 0; row < rows; row++) {
        int64_t value = value_at(sample, row, column).whole;
        nonzero += value != 0;
        zeros = MIN(zeros, (value % 10 == 0) + (value % 100 == 0) + (value % 1000 == 0));
    }
    return MAX(0, ROUND_TIMES + zeros * nonzero);
}

static double time_score(const Sample *sample, size_t column) {
    const double any_start = -1, any_rate = -0.7; // one among 10 and 5 orders of magnitude
    size_t rows = MIN(sample->rows, SIZED_ROWS);
    double first = real_at(sample, 0, column);
    double score = first != 0 ? any_start + size_score(first) : STARTS_AT_ZERO;
    for (size_t row = 1; row < rows; row++) {
        double time = real_at(sample, row, column);
        score += MAX(size_score(time - real_at(sample, row - 1, column)), size_score(time));
    }
    return score + (rows > 1 ? any_rate : 0) + roundness_score(sample, column, rows) +
           sorting_score(sample, column);
}

// The values that a role cannot have.
typedef struct {
    size_t count;
    double largest;
} Misfits;

static void misfits_add(Misfits *misfits, int64_t value) {
    *misfits = (Misfits){misfits->count + 1, MAX(misfits->largest, fabs((double)value))};
}

static double misfits_score(Misfits misfits, size_t rows) {
    if (misfits.count == 0)
        return 0;
    return misfits.count > MAX(1, rows / 8) ? MANY_MISFITS : FEW_MISFITS - log10(misfits.largest);
}

static Profile profile_column(const Sample *sample, size_t column) {
    Profile profile = {};
    Misfits off_sensor = {}, not_polarity = {};
    double fractional = 0;
    for (size_t row = 0; row < sample->rows; row++) {
        Value value = value_at(sample, row, column);
        if (value.billionths)
            fractional = MANY_MISFITS;
        if (value.whole < 0 || value.whole >= MAX_SENSOR_SIDE)
            misfits_add(&off_sensor, value.whole);
        else
            profile.largest = MAX(profile.largest, value.whole);
        if (value.whole < -1 || value.whole > 1)
            misfits_add(&not_polarity, value.whole);
    }
    profile.scores[ROLE_X] = fractional + misfits_score(off_sensor, sample->rows);
    profile.scores[ROLE_Y] = profile.scores[ROLE_X];
    profile.scores[ROLE_P] = fractional + misfits_score(not_polarity, sample->rows);
    profile.scores[ROLE_T] = time_score(sample, column);
    profile.is_polarity = profile.scores[ROLE_P] == 0;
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
        order->score += profiles[order->of[role]].scores[role];
    int64_t largest = MAX(profiles[order->of[ROLE_X]].largest, profiles[order->of[ROLE_Y]].largest);
    order->score -= 2 * (double)MIN(sample->rows, SIZED_ROWS) * log10((double)MAX(largest, 1) + 1);
    if (largest >= CAMERA_SIDE)
        order->score += BEYOND_CAMERAS;
    bool time_first = is_order(order, "txyp");
    order->unusual = !time_first && !is_order(order, "xypt") && !is_order(order, "xytp");
    if (order->unusual)
        order->score += UNUSUAL_ORDER;
    if (time_first && largest < 10 && real_at(sample, 0, order->of[ROLE_T]) == 0)
        order->score += TYPED_EXAMPLE;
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
    *order = (Order){};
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

// The likeliest order that reads the sample differently from `best`, if it is believable too.
static const Order *find_rival(const Order *best, const Order *orders, size_t count,
                               const Profile *profiles, const Sample *sample) {
    const Order *rival = nullptr;
    double to_beat = best->score - MARGIN;
    for (const Order *order = orders; order < orders + count; order++) {
        size_t time = order->of[ROLE_T];
        bool other_times = order->unusual && !best->unusual && time != best->of[ROLE_T] &&
                           !profiles[time].is_polarity;
        double score = order->score + (other_times ? OTHER_TIMES : 0);
        if (score > to_beat && !give_same_events(best, order, sample)) {
            rival = order;
            to_beat = score;
        }
    }
    return rival;
}

bool column_order_infer(Role *roles, const size_t *unnamed, size_t count, const Sample *sample,
                        Error *err) {
    Profile profiles[MAX_COLUMNS];
    for (size_t column = 0; column < sample->width; column++)
        profiles[column] = profile_column(sample, column);

    Order orders[24 + 1] = {}; // the permutations of four roles, and the one being tried
    size_t found = 0, best = 0;
    for (unsigned code = 0; code < 1U << (2 * count); code++)
        if (make_order(&orders[found], code, roles, unnamed, count, sample->width))
            score_order(&orders[found++], profiles, sample);
    for (size_t i = 1; i < found; i++)
        if (orders[i].score > orders[best].score)
            best = i;

    const Order *rival = find_rival(&orders[best], orders, found, profiles, sample);
    // A polarity that is none is refused anyway, by a message that names its event.
    if (rival && profiles[orders[best].of[ROLE_P]].is_polarity)
        FAIL(err, ERR_AMBIGUOUS,
             "the values do not settle the order of the columns; name it with the columns option, "
             "such as columns=%s or columns=%s",
             column_order_name(orders[best].roles, sample->width).text,
             column_order_name(rival->roles, sample->width).text);
    memcpy(roles, orders[best].roles, sample->width * sizeof *roles);
    return true;
}
