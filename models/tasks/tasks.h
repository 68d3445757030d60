/* The built-in tasks. A question and its answer are strings of symbols, and symbol i is token i. */
#ifndef TG_TASKS_TASKS_H
#define TG_TASKS_TASKS_H

#include "text/buffer.h"

#include <tapegrad/dataset.h>

enum { MAX_TASK_SYMBOLS = 2 * TG_MAX_TASK_LENGTH };

typedef struct tg_task_kind {
    const char *name;
    int usual_length;
    int operands; /* 1: a row of digits. 2: numbers, written a+b, and the answer comes lowest digit first. */
    bool modular; /* an operand is one symbol below the length, instead of that many digits */
    double held_out; /* the share of the questions */
    int64_t max_held_out;
    int (*solve)(const int32_t *question, int length, int32_t *answer); /* returns the answer's size */
} tg_task_kind;

/* A task at one length. */
typedef struct tg_task {
    const tg_task_kind *kind;
    int length;
    int base;                       /* symbols are [0, base) */
    int question_size, answer_size; /* in symbols */
    int64_t questions, held_out;    /* questions [0, held_out) never occur in training */
} tg_task;

/* Looks a task up. A length of 0 is its usual one. */
bool tg_task_find(const char *name, int length, tg_task *task, tg_error *error);

/* Writes question `index` and its answer. Different indices give different questions. */
void tg_task_example(const tg_task *task, int64_t index, int32_t *question, int32_t *answer);

/* Reads a question as a person writes it. */
bool tg_task_parse(const tg_task *task, const char *text, int32_t *question, tg_error *error);

/* These two append the text that a person would write. */
bool tg_task_write_question(const tg_task *task, const int32_t *question, tg_buffer *text, tg_error *error);
bool tg_task_write_answer(const tg_task *task, const int32_t *answer, int size, tg_buffer *text,
                          tg_error *error);

/* Where `index` goes in the shuffle of [0, count) that `key` picks, in constant time and memory. */
int64_t tg_shuffled(int64_t index, int64_t count, uint64_t key);

#endif
