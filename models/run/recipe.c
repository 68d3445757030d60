/* Default settings, from the size and shape of the data. */
#include "run/state.h"

#include <math.h>

#define CHOOSE(setting, value) ((setting) = (setting) == TG_AUTO ? (value) : (setting))

void tg_recipe_complete(tg_run_settings *s, const tg_dataset_info *data, run_start start) {
    (void)start;
    CHOOSE(s->preset, TG_PRESET_STANDARD);
    CHOOSE(s->seed, 1);
    CHOOSE(s->layers, 2);
    CHOOSE(s->width, 32);
    CHOOSE(s->heads, s->width % 16 ? 1 : s->width / 16);
    CHOOSE(s->context, data->longest ? data->longest : 64);
    CHOOSE(s->positions, TG_POSITIONS_LEARNED);
    CHOOSE(s->dropout, 0);
    CHOOSE(s->steps, 400);
    CHOOSE(s->batch, 32);
    CHOOSE(s->optimizer, TG_MUON);
    CHOOSE(s->lr, s->optimizer == TG_MUON ? 0.02 : s->optimizer == TG_SGD ? 0.3 : 0.003);
    CHOOSE(s->adamw_lr, s->lr / 2);
    CHOOSE(s->weight_decay, 0.01);
    CHOOSE(s->clip, 1);
    CHOOSE(s->beta1, 0.9);
    CHOOSE(s->beta2, 0.99);
    CHOOSE(s->momentum, s->optimizer == TG_MUON ? 0.9 : 0);
    CHOOSE(s->warmup, s->steps * 3 / 100);
    CHOOSE(s->decay_steps, s->steps * 6 / 10);
    CHOOSE(s->decay, TG_DECAY_LINEAR);
    CHOOSE(s->floor, 0);
}
