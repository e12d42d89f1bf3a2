/* CartPole simulators that ask predictd for every action.
 *
 *     predictd examples/cartpole/policy.onnx &
 *     cartpole [SIMULATORS]
 *
 * Each simulator is a thread with a connection of its own. */
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include <predictd.h>

#include "common/clock.h" /* these two only time the calls */
#include "common/histogram.h"

enum { EPISODES = 100, MAX_STEPS = 500, MAX_SIMULATORS = 256 };
enum { POSITION, VELOCITY, ANGLE, SPIN, STATE_SIZE };

typedef struct {
    pthread_t thread;
    unsigned seed;
    pd_histogram latency_ns;
    pd_error err;
} simulator;

/* One tick of Gymnasium's CartPole-v1. False once the pole has fallen or the cart has left the track. */
static bool push(double state[STATE_SIZE], double force)
{
    const double gravity = 9.8, total_mass = 1.1, pole_mass = 0.1, half_pole = 0.5, tick = 0.02;
    const double sine = sin(state[ANGLE]), cosine = cos(state[ANGLE]);
    const double thrust = (force + pole_mass * half_pole * state[SPIN] * state[SPIN] * sine) / total_mass;
    const double spin_rate =
        (gravity * sine - cosine * thrust) / (half_pole * (4.0 / 3 - pole_mass * cosine * cosine / total_mass));

    state[POSITION] += tick * state[VELOCITY];
    state[VELOCITY] += tick * (thrust - pole_mass * half_pole * spin_rate * cosine / total_mass);
    state[ANGLE] += tick * state[SPIN];
    state[SPIN] += tick * spin_rate;
    return fabs(state[POSITION]) <= 2.4 && fabs(state[ANGLE]) <= 12 * M_PI / 180;
}

static bool play_episode(simulator *sim, pd_model *policy)
{
    double state[STATE_SIZE];
    const pd_tensor observation = {PD_FLOAT64, {2, {1, STATE_SIZE}}, state}; /* converted to the model's float32 */

    for (int i = 0; i < STATE_SIZE; i++)
        state[i] = 0.1 * rand_r(&sim->seed) / RAND_MAX - 0.05;
    for (int step = 0; step < MAX_STEPS; step++) {
        const uint64_t start = pd_now_ns();
        const pd_result *result = pd_predict(policy, &observation, 1, &sim->err);

        if (!result)
            return false;
        pd_histogram_record(&sim->latency_ns, pd_now_ns() - start);

        const float *scores = result->outputs[0].data; /* left and right; valid until the next call */
        if (!push(state, scores[1] > scores[0] ? 10 : -10))
            break;
    }
    return true;
}

/* Returns NULL, or the error that stopped it. */
static void *simulate(void *argument)
{
    simulator *sim = argument;
    pd_client *client = pd_connect(NULL, NULL, &sim->err); /* to $PREDICTD_ADDRESS, or the default socket */
    pd_model *policy = client ? pd_model_open(client, "policy", &sim->err) : NULL;
    bool ok = policy != NULL;

    for (int episode = 0; ok && episode < EPISODES; episode++)
        ok = play_episode(sim, policy);
    pd_disconnect(client);
    return ok ? NULL : &sim->err;
}

static bool join_and_report(simulator sims[], long count)
{
    static pd_histogram all;
    bool ok = true;

    for (long i = 0; i < count; i++) {
        void *failure;

        pthread_join(sims[i].thread, &failure);
        if (failure)
            fprintf(stderr, "simulator %ld: %s\n", i, ((pd_error *)failure)->message);
        else /* each step earns 1 */
            printf("simulator %ld: mean return %.1f over %d episodes\n", i, (double)sims[i].latency_ns.count / EPISODES,
                   EPISODES);
        pd_histogram_merge(&all, &sims[i].latency_ns);
        ok = ok && !failure;
    }
    if (ok)
        printf("%zu round trips: p50 %.2f us, p99 %.2f us\n", (size_t)all.count,
               pd_histogram_percentile(&all, 50) / 1e3, pd_histogram_percentile(&all, 99) / 1e3);
    return ok;
}

int main(int argc, char **argv)
{
    static simulator sims[MAX_SIMULATORS];
    char *end = "";
    const long count = argc > 1 ? strtol(argv[1], &end, 10) : 4;

    if (argc > 2 || *end || count < 1 || count > MAX_SIMULATORS) {
        fprintf(stderr, "usage: cartpole [SIMULATORS], from 1 to %d\n", MAX_SIMULATORS);
        return 2;
    }
    for (long i = 0; i < count; i++) {
        sims[i].seed = (unsigned)i;
        if (pthread_create(&sims[i].thread, NULL, simulate, &sims[i]) != 0) {
            fprintf(stderr, "cannot start simulator %ld\n", i);
            return EXIT_FAILURE;
        }
    }
    return join_and_report(sims, count) ? EXIT_SUCCESS : EXIT_FAILURE;
}
