#include "aggregator/study/estimate.h"

#include <math.h>

/* Neighbouring steps are alike, so the variance is taken between this many stretches of a run. */
enum {
    BATCHES = 5
};

/* Stalls recur if their spacings and their lengths are each alike to within this. */
#define LIKENESS 0.25

static double square(double value)
{
    return value * value;
}

/* Student's t for a two-sided 95% interval. */
static double student(double freedom)
{
    static const double small[] = {12.706, 4.303, 3.182, 2.776, 2.571, 2.447};
    size_t listed = GP_COUNT(small);
    if (freedom >= (double)listed)
        return 1.96 + 2.372 / freedom + 3.3 / square(freedom);
    size_t whole = (size_t)GP_MAX(freedom, 1);
    return small[whole - 1] *
           pow(small[whole] / small[whole - 1], GP_MAX(freedom, 1) - (double)whole);
}

/* Welch's sum of two variances. */
static struct gp_estimate widen(struct gp_estimate a, double variance, double freedom)
{
    double spread = square(a.variance) / a.freedom + square(variance) / freedom;
    a.variance += variance;
    a.freedom = spread > 0 ? square(a.variance) / spread : a.freedom;
    return a;
}

struct stalls {
    double count, total_ns, squares, longest_ns;
    double shortest_gap, longest_gap; /* in steps; the second counts from the run's edges too */
};

static double stall_in(const struct gp_steps *steps, size_t i)
{
    return gp_steps_is_outlier(steps, i) ? (double)(steps->times_ns[i] - steps->usual_ns) : 0;
}

/* Those longer than `least_ns`. */
static struct stalls find_stalls(const struct gp_cover *cover, double least_ns)
{
    struct stalls stalls = {.shortest_gap = INFINITY};
    double before = -1;
    for (size_t i = 0; i <= cover->step_count; i++) {
        bool past = i == cover->step_count;
        double stall_ns = past ? 0 : stall_in(&cover->steps, cover->first_step + i);
        if (!past && stall_ns <= least_ns)
            continue;
        stalls.longest_gap = GP_MAX(stalls.longest_gap, (double)i - before);
        if (!past && stalls.count++ > 0)
            stalls.shortest_gap = GP_MIN(stalls.shortest_gap, (double)i - before);
        before = (double)i;
        stalls.longest_ns = fmax(stalls.longest_ns, stall_ns);
        stalls.total_ns += stall_ns;
        stalls.squares += square(stall_ns);
    }
    return stalls;
}

/* Of their total. A rerun would have as many stalls that recur, and any number of others. */
static double variance_of(const struct stalls *stalls)
{
    if (stalls->count < 2)
        return stalls->squares;
    double mean_ns = stalls->total_ns / stalls->count;
    double scatter = GP_MAX(0, stalls->squares - stalls->count * square(mean_ns));
    bool recur = stalls->longest_gap <= (1 + LIKENESS) * stalls->shortest_gap &&
                 scatter <= stalls->count * square(LIKENESS * mean_ns);
    return recur ? scatter + square(mean_ns) / 12 : stalls->squares;
}

struct gp_estimate gp_estimate_of_steps(const struct gp_cover *cover)
{
    size_t count = cover->step_count, batches = GP_MIN(count, BATCHES);
    double sum_ns = 0, squares = 0, total_ns = 0;
    for (size_t batch = 0; batch < batches; batch++) {
        size_t first = batch * count / batches, past = (batch + 1) * count / batches;
        double usual_ns = 0;
        for (size_t i = cover->first_step + first; i < cover->first_step + past; i++) {
            total_ns += (double)cover->steps.times_ns[i];
            usual_ns += (double)cover->steps.times_ns[i] - stall_in(&cover->steps, i);
        }
        sum_ns += usual_ns / (double)(past - first);
        squares += square(usual_ns / (double)(past - first));
    }
    double n = (double)batches, mean_ns = total_ns / (double)count;
    double variance = GP_MAX(0, squares - square(sum_ns) / n) / (n - 1) / n / square(mean_ns);
    struct stalls all = find_stalls(cover, 0), longer = find_stalls(cover, all.longest_ns / 2);
    struct gp_estimate usual = {mean_ns, batches > 1 ? variance : NAN, n - 1, .runs = 1};
    return widen(usual, (variance_of(&longer) + all.squares - longer.squares) / square(total_ns),
                 INFINITY);
}

/* A few runs may agree by chance, but never better than their own steps allow. */
struct gp_estimate gp_estimate_of_runs(const struct gp_estimate *runs, size_t count)
{
    if (count == 1)
        return *runs;
    double n = (double)count, mean = 0, between = 0, within = 0;
    for (size_t i = 0; i < count; i++)
        mean += runs[i].mean / n;
    for (size_t i = 0; i < count; i++) {
        between += square(runs[i].mean / mean - 1) / (n - 1);
        within += isnan(runs[i].variance) ? 0 : runs[i].variance / n;
    }
    return (struct gp_estimate){mean, GP_MAX(between, within) / n, n - 1, count};
}

static double factor_of(struct gp_estimate of, bool lacks_reruns)
{
    if (isnan(of.variance))
        return NAN;
    double unseen = lacks_reruns ? -log(1 - GP_RERUN_SHARE) : 0;
    return exp(hypot(student(of.freedom) * sqrt(of.variance), unseen));
}

struct gp_ratio gp_estimate_interval(struct gp_estimate of)
{
    return (struct gp_ratio){of.mean, factor_of(of, false)};
}

struct gp_ratio gp_estimate_ratio(struct gp_estimate above, struct gp_estimate below)
{
    return (struct gp_ratio){
        above.mean / below.mean,
        factor_of(widen(above, below.variance, below.freedom), above.runs == 1 || below.runs == 1)};
}
