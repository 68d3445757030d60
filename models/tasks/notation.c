/* Questions and answers as people write them. */
#include "tasks/tasks.h"
#include "text/text.h"

#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

/* Each of these reads at `text` and returns what follows, or NULL if it is not what the task takes. */

static const char *parse_row(const tg_task *task, const char *text, int32_t *symbols) {
    for (int i = 0; i < task->length; i++) {
        text += strspn(text, " ,");
        if (*text < '0' || *text > '9') return NULL;
        symbols[i] = *text++ - '0';
    }
    return text;
}

static const char *parse_number(const tg_task *task, const char *text, int32_t *symbols) {
    text += strspn(text, " ");
    const size_t digits = strspn(text, DIGITS);
    if (digits == 0) return NULL;
    if (task->kind->modular) {
        const long value = strtol(text, NULL, 10);
        if (value >= task->base) return NULL;
        symbols[0] = (int32_t)value;
    } else {
        if (digits > (size_t)task->length) return NULL;
        const int zeros = task->length - (int)digits;
        for (int i = 0; i < task->length; i++) symbols[i] = i < zeros ? 0 : text[i - zeros] - '0';
    }
    return text + digits;
}

static const char *parse_sum(const tg_task *task, const char *text, int32_t *symbols) {
    text = parse_number(task, text, symbols);
    if (!text) return NULL;
    text += strspn(text, " ");
    return parse_number(task, text + (*text == '+'), symbols + task->question_size / 2);
}

static bool refuse(const tg_task *task, const char *text, tg_error *error) {
    const tg_task_kind *kind = task->kind;
    tg_buffer form = {0};
    if (kind->operands == 1)
        tg_buffer_print(&form, error, "exactly %d digits", task->length);
    else
        tg_buffer_print(&form, error, kind->modular ? "a+b, each below %d" : "a+b, each of at most %d digits",
                        task->length);
    const char *stranger = text + strspn(text, kind->operands == 1 ? DIGITS " ,=\n" : DIGITS " +=\n");
    int size = *stranger != '\0';
    while (size && is_continuation(stranger[size])) size++;
    if (size) tg_buffer_print(&form, error, ", and has no character \"%.*s\"", size, stranger);
    if (form.data)
        tg_error_set(error, TG_INVALID, "this %s model takes %s; the prompt is \"%s\"", kind->name,
                     (char *)form.data, text);
    free(form.data);
    return false;
}

bool tg_task_parse(const tg_task *task, const char *text, int32_t *question, tg_error *error) {
    const char *rest = (task->kind->operands == 1 ? parse_row : parse_sum)(task, text, question);
    return (rest && !rest[strspn(rest, " =\n")]) || refuse(task, text, error);
}

/* Writes `size` symbols that are `stride` apart. A number loses its leading zeros. */
static bool write_symbols(const tg_task *task, const int32_t *symbols, int size, ptrdiff_t stride,
                          tg_buffer *text, tg_error *error) {
    int i = 0;
    while (task->kind->operands == 2 && i < size - 1 && symbols[i * stride] == 0) i++;
    while (i < size) tg_buffer_print(text, error, "%d", symbols[i++ * stride]);
    return !tg_failed(error);
}

bool tg_task_write_question(const tg_task *task, const int32_t *question, tg_buffer *text, tg_error *error) {
    const int size = task->question_size / task->kind->operands;
    write_symbols(task, question, size, 1, text, error);
    if (task->kind->operands == 1) return !tg_failed(error);
    return tg_buffer_print(text, error, "+") && write_symbols(task, question + size, size, 1, text, error);
}

bool tg_task_write_answer(const tg_task *task, const int32_t *answer, int size, tg_buffer *text,
                          tg_error *error) {
    const bool backward = task->kind->operands == 2 && size > 0;
    return write_symbols(task, backward ? answer + size - 1 : answer, size, backward ? -1 : 1, text, error);
}
