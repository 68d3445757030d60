/* One slope by finite differences, with no step or tolerance to tune.
 *
 * Too long a step feels the function's curvature and too short a one feels its rounding, and where those
 * limits lie depends on the function. So each step takes six points, which give both a slope and its error,
 * and steps shrink until one confirms backward's slope. To refute it takes two steps in a row, and no step in
 * its favour. */
#include "autograd/gradcheck/check.h"

#include <math.h>
#include <string.h>

static const double SHRINK = 3.7; /* not a power of 2, so that rounding does not repeat from step to step */
static const double ROUGH = 0.05; /* the relative error at which a slope still counts as measured */
enum { MOST_STEPS = 48 };

/* What one step shows. All are slopes, except `rounding`. */
typedef struct estimate {
    double gap;      /* the measured slope less backward's */
    double error;    /* a bound on the error of that; NaN if the function was not finite */
    double bend;     /* how much the slopes on the left and on the right differ */
    double secant;   /* the steepest line to any of the points; 0 if the result never changed */
    double rounding; /* the least noise that w . y can have */
} estimate;

double tg_check_direction(const check_subject *subject, const check_probe *probe, int64_t element) {
    const check_input *input = &subject->inputs[probe->input];
    if (probe->count == 1) return 1;
    if (!isfinite(input->operand.data[element]) || !isfinite(input->grad[element])) return 0;
    tg_random random = tg_random_new(probe->seed, element);
    const double u = 2 * tg_random_uniform(&random) - 1;
    return u + copysign(0.5, u);
}

/* How much w . y changes when the input moves by t along the direction, less what backward predicts. */
static double surprise(check_subject *subject, const check_probe *probe, double t, estimate *seen) {
    const check_input *input = &subject->inputs[probe->input];
    const tg_real *x = input->operand.data;
    double predicted = 0, change = 0, largest = 0;
    for (int64_t i = probe->first; i < probe->first + probe->count; i++) {
        input->moved[i] = (tg_real)(x[i] + t * tg_check_direction(subject, probe, i));
        if (isfinite(x[i]) && isfinite(input->grad[i]))
            predicted += input->grad[i] * ((double)input->moved[i] - x[i]);
    }
    const tg_node *root = tg_check_forward(subject);
    const bool usable = root && root->call.out.size == subject->out.size;
    for (int64_t i = 0; usable && i < subject->out.size; i++) {
        if (subject->weights[i] == 0) continue;
        const double y = root->call.out.data[i];
        change += subject->weights[i] * (y - subject->out.data[i]);
        largest = fmax(largest, fabs(y));
    }
    memcpy(input->moved + probe->first, x + probe->first, probe->count * sizeof *x);
    seen->secant = fmax(seen->secant, fabs(change / t));
    seen->rounding = fmax(seen->rounding, ROUNDING * largest);
    return usable ? change - predicted : NAN;
}

/* The fifth and sixth differences vanish for a smooth function, so they measure curvature and noise alike. */
static estimate take_step(check_subject *subject, const check_probe *probe, double h) {
    estimate seen = {.rounding = subject->rounding};
    double odd[4], even[4];
    for (int k = 1; k <= 3; k++) {
        const double right = surprise(subject, probe, k * h, &seen),
                     left = surprise(subject, probe, -k * h, &seen);
        odd[k] = (right - left) / 2;
        even[k] = (right + left) / 2;
    }
    const double fifth = odd[3] - 4 * odd[2] + 5 * odd[1], sixth = even[3] - 6 * even[2] + 15 * even[1];
    seen.gap = (8 * odd[1] - odd[2]) / (6 * h);
    seen.error = (fabs(fifth) + fabs(sixth) / 3 + 2 * seen.rounding) / h;
    seen.bend = fabs(4 * even[1] - even[2]) / h;
    if (!isfinite(seen.error)) seen.error = seen.gap = seen.bend = NAN;
    return seen;
}

static bool close_to(double a, double b) { return fabs(a - b) <= fabs(a) / 8; }

/* The size against which a step's error is judged. If both slopes are zero, only other slopes can give one.
 */
static double yardstick(const check_subject *subject, const check_probe *probe, estimate step) {
    const double numeric = fabs(probe->analytic + step.gap), size = fmax(probe->scale, numeric);
    const double other = fmax(subject->largest_grad * sqrt((double)probe->count), step.secant);
    const bool both_zero = fmax(fabs(probe->analytic), numeric) <= step.error;
    return both_zero && step.error <= TOLERANCE * other ? fmax(size, other) : size;
}

static bool refutes(const check_probe *probe, estimate step) {
    return fabs(step.gap) > 4 * step.error + TOLERANCE * probe->scale;
}

/* A smooth function's bend fades with the step. At a kink it stays, and at a jump it grows as 1/h. */
static bool shows_corner(const check_probe *probe, estimate last, estimate step, double h) {
    return step.bend > TOLERANCE * probe->scale + 100 * step.rounding / h &&
           (close_to(step.bend, last.bend) || close_to(step.bend, last.bend * SHRINK));
}

static void conclude(check_probe *probe, check_outcome outcome, estimate step) {
    probe->outcome = outcome;
    probe->numeric = probe->analytic + step.gap;
    probe->margin = 4 * step.error + TOLERANCE * fmax(probe->scale, fabs(probe->numeric));
}

/* The result did not change at all: the function is flat here, or rounding swallowed the step, as it does
 * in 1 + tanh(x) far below 0. Only a long step against a sizeable slope tells which. */
static void conclude_flat(check_probe *probe, estimate step, bool longest) {
    if (fabs(probe->analytic) <= TOLERANCE * probe->scale)
        conclude(probe, AGREES, step);
    else if (longest && refutes(probe, step) && fabs(probe->analytic) > 1000 * ROUNDING)
        conclude(probe, DIFFERS, step);
}

static void descend(check_subject *subject, check_probe *probe, double magnitude) {
    const estimate none = {.gap = INFINITY, .error = INFINITY, .bend = NAN};
    estimate last = none, support = none, objection = none;
    bool corner = false, ever_finite = false;
    double h = FIRST_STEP * fmax(magnitude, 1);
    for (int i = 0; i < MOST_STEPS && h > 4 * ROUNDING * magnitude && !tg_failed(subject->error); i++) {
        const estimate step = take_step(subject, probe, h);
        const double size = yardstick(subject, probe, step);
        ever_finite |= !isnan(step.error);
        if (step.secant == 0 && !isnan(step.error)) {
            if (isinf(objection.error)) conclude_flat(probe, step, i == 0);
            break;
        }
        if (step.error <= 4 * ROUGH * size &&
            fabs(step.gap) + step.error < fabs(support.gap) + support.error) {
            support = step;
            probe->scale = fmax(probe->scale, refutes(probe, step) ? 0 : size);
            if (fabs(step.gap) + step.error <= TOLERANCE * size) {
                conclude(probe, AGREES, step);
                break;
            }
        }
        if (refutes(probe, step) && refutes(probe, last) && close_to(step.gap, last.gap) &&
            step.error < objection.error)
            objection = step;
        corner |= shows_corner(probe, last, step, h);
        if (subject->rounding / h > size) break; /* shorter steps would see only noise */
        last = step;
        h /= SHRINK;
    }
    if (probe->outcome != UNCLEAR) return;
    if (isfinite(objection.error) && fabs(objection.gap) < 2 * (fabs(support.gap) + support.error))
        conclude(probe, DIFFERS, objection);
    else if (corner || !ever_finite) /* the edge of a domain is a corner too */
        probe->outcome = CORNER;
    else if (fabs(support.gap) + support.error <= ROUGH * probe->scale && !refutes(probe, support))
        conclude(probe, AGREES, support);
}

void tg_check_measure(check_subject *subject, check_probe *probe) {
    const check_input *input = &subject->inputs[probe->input];
    double analytic = 0, magnitude = 0;
    for (int64_t i = probe->first; i < probe->first + probe->count; i++) {
        const double along = tg_check_direction(subject, probe, i);
        if (along == 0) continue;
        analytic += along * input->grad[i];
        magnitude += fabs((double)input->operand.data[i]) / (double)probe->count;
    }
    probe->analytic = isfinite(analytic) ? analytic : 0;
    probe->scale = fmax(input->grad_rms * sqrt((double)probe->count), fabs(probe->analytic));
    probe->outcome = UNCLEAR;
    descend(subject, probe, magnitude);

    probe->analytic = analytic;
    if (!isfinite(analytic) && probe->outcome >= AGREES) /* an infinity is right if the slope overflows */
        probe->outcome = fabs(probe->numeric) < LARGEST ? DIFFERS : UNCLEAR;
}
