/* Element-by-element ops, with NumPy's broadcasting. Results belong to the tape. */
#ifndef TAPEGRAD_ELEMENTWISE_H
#define TAPEGRAD_ELEMENTWISE_H

#include <tapegrad/tape.h>

TG_BEGIN_PUBLIC

/* a + b. */
tg_tensor tg_add(tg_tensor a, tg_tensor b);

TG_END_PUBLIC
#endif
