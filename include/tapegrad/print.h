/* Tensors as text. */
#ifndef TAPEGRAD_PRINT_H
#define TAPEGRAD_PRINT_H

#include <tapegrad/tape.h>

#include <stdio.h>

TG_BEGIN_PUBLIC

/* Writes the shape, then the values in nested brackets and aligned columns. Past 1,000 elements it shows
 * only the ends of each axis. For a failed handle it writes the tape's error. Returns whether it wrote a
 * tensor. */
bool tg_print(FILE *file, tg_tensor x);

/* The same for the gradient of x, which tg_grad must be able to give. */
bool tg_print_grad(FILE *file, tg_tensor x);

TG_END_PUBLIC
#endif
