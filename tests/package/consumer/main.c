/* Valid C and C++. It reaches each of the library's dependencies, and prints the bits of its precision. */
#include <tapegrad/tapegrad.h>

#include <stdio.h>

int main(void) {
    tg_error error = {TG_OK, ""};
    tg_tape *tape = tg_tape_new();
    const tg_real values[] = {1, 2, 3, 4};
    const tg_tensor x = tg_variable(tape, values, TG_SHAPE(2, 2));
    const bool right = tg_backward(tg_sum(tg_matmul(x, x))) && tg_grad(x)[0] == 7;
    tg_tape_free(tape);
    const bool refused = !tg_model_load("no such file", &error) && tg_failed(&error);
    printf("%d\n", (int)(8 * sizeof(tg_real)));
    return right && refused ? 0 : 1;
}
