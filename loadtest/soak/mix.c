#include "loadtest/soak/mix.h"

#include "loadtest/random.h"

enum { EPISODE_STEPS_MAX = 200 }; /* keeps the sums exact */

uint64_t soak_choose(soak_mix *mix, uint64_t count)
{
    return load_random_bits(mix->seed, 1, mix->choices++) % count;
}

static size_t choose_rows(soak_mix *mix, soak_kind kind)
{
    uint64_t luck = soak_choose(mix, 2000);

    if (luck < (kind == SOAK_LARGE ? 10 : 1) && kind != SOAK_POLICY)
        return 1 + soak_choose(mix, SOAK_ROWS_MAX);
    return luck < 200 ? 1 + soak_choose(mix, SOAK_DRAW_ROWS) : 1;
}

soak_question soak_ask(soak_mix *mix)
{
    uint64_t luck = soak_choose(mix, 200);
    soak_kind kind = luck < 1 ? SOAK_LARGE : luck < 40 ? SOAK_POLICY : luck < 80 ? SOAK_FILED : SOAK_SMALL;
    soak_question question = {kind, choose_rows(mix, kind), .least_version = mix->published[kind]};

    question.x = soak_inputs(soak_choose(mix, UINT32_MAX));
    question.draw = kind == SOAK_POLICY ? soak_choose(mix, SOAK_DRAWS) : 0;
    return question;
}

void soak_begin_episode(soak_mix *mix, soak_episode *episode)
{
    *episode = (soak_episode){.rows = 1 + soak_choose(mix, SOAK_EPISODE_ROWS)};
    episode->steps_left = 1 + soak_choose(mix, EPISODE_STEPS_MAX);
    mix->episodes++;
}

const float *soak_ask_step(soak_mix *mix, soak_episode *episode, soak_question *question)
{
    const float *inputs = soak_inputs(soak_choose(mix, UINT32_MAX));

    for (size_t i = 0; i < episode->rows * SOAK_WIDTH; i++)
        episode->sums[i] += inputs[i];
    episode->steps_left--;
    *question = (soak_question){SOAK_COUNTER, episode->rows, episode->sums, mix->published[SOAK_COUNTER]};
    return inputs;
}

bool soak_accept(soak_mix *mix, pd_carrier carrier, const soak_question *question, const soak_answer *answer,
                 pd_error *err)
{
    if (!soak_check(question, answer, err))
        return false;
    mix->answers[carrier]++;
    mix->rows += question->rows;
    return true;
}
