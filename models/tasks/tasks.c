/* To add a task, write its solver and give it a row. Checkpoints name their task, so the questions, their
 * order and the held-out share of an existing one must never change. */
#include "tasks/tasks.h"

#include <math.h>
#include <string.h>

static int solve_reverse(const int32_t *question, int length, int32_t *answer) {
    for (int i = 0; i < length; i++) answer[i] = question[length - 1 - i];
    return length;
}

static int solve_sort(const int32_t *question, int length, int32_t *answer) {
    int counts[10] = {0};
    for (int i = 0; i < length; i++) counts[question[i]]++;
    for (int digit = 0; digit < 10; digit++)
        while (counts[digit]--) *answer++ = digit;
    return length;
}

/* Lowest digit first, so that each digit depends only on a carry that is known by then. */
static int solve_add(const int32_t *question, int length, int32_t *answer) {
    int carry = 0;
    for (int i = 0; i < length; i++) {
        const int sum = question[length - 1 - i] + question[2 * length - 1 - i] + carry;
        answer[i] = sum % 10;
        carry = sum / 10;
    }
    answer[length] = carry;
    return length + 1;
}

static int solve_modadd(const int32_t *question, int length, int32_t *answer) {
    answer[0] = (question[0] + question[1]) % length;
    return 1;
}

static const tg_task_kind kinds[] = {
    /* name, usual length, operands, modular, share held out, most held out, solver */
    {"reverse", 16, 1, false, 0.1, 1000, solve_reverse},
    {"sort", 10, 1, false, 0.1, 1000, solve_sort},
    {"add", 3, 2, false, 0.1, 1000, solve_add},
    {"modadd", 113, 2, true, 0.7, INT64_MAX, solve_modadd},
};

/* An index gives a question's first symbols. Any after those are drawn from it. */
enum { INDEXED_SYMBOLS = 12, KIND_COUNT = sizeof kinds / sizeof *kinds };

const char *tg_task_name(int index) { return index >= 0 && index < KIND_COUNT ? kinds[index].name : NULL; }

bool tg_task_find(const char *name, int length, tg_task *task, tg_error *error) {
    const tg_task_kind *kind = kinds;
    while (kind < kinds + KIND_COUNT && strcmp(kind->name, name) != 0) kind++;
    if (kind == kinds + KIND_COUNT) return tg_error_set(error, TG_INVALID, "there is no task \"%s\"", name);
    const int shortest = kind->modular ? 2 : 1;
    if (length == 0) length = kind->usual_length;
    if (length < shortest || length > TG_MAX_TASK_LENGTH)
        return tg_error_set(error, TG_INVALID, "the length of %s must be from %d to %d, not %d", name,
                            shortest, TG_MAX_TASK_LENGTH, length);

    *task = (tg_task){.kind = kind, .length = length, .base = kind->modular ? length : 10, .questions = 1};
    task->question_size = kind->operands * (kind->modular ? 1 : length);
    for (int i = 0; i < task->question_size && i < INDEXED_SYMBOLS; i++) task->questions *= task->base;
    task->held_out = llround(fmin(kind->held_out * (double)task->questions, (double)kind->max_held_out));

    static const int32_t zeros[MAX_TASK_SYMBOLS];
    int32_t answer[MAX_TASK_SYMBOLS];
    task->answer_size = kind->solve(zeros, length, answer);
    return true;
}

void tg_task_example(const tg_task *task, int64_t index, int32_t *question, int32_t *answer) {
    int64_t symbols = tg_shuffled(index, task->questions, 0);
    tg_random random = tg_random_new(0, index);
    for (int i = 0; i < task->question_size; i++, symbols /= task->base)
        question[i] =
            (int32_t)(i < INDEXED_SYMBOLS ? symbols % task->base : tg_random_below(&random, task->base));
    task->kind->solve(question, task->length, answer);
}
