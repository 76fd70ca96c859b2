/* What the fake devices share. Each is steered by files in $FAKE_DEVICES/<FAKE_NAME>/:
 * plugged, hung, overrun and others by their presence; signal holds float32 samples to repeat;
 * calls receives a line for each call that sets the device up. */
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const char *path_of(const char *name) {
    static _Thread_local char path[4096];
    snprintf(path, sizeof path, "%s/%s/%s", getenv("FAKE_DEVICES"), FAKE_NAME, name);
    return path;
}

static int is(const char *state) { return access(path_of(state), F_OK) == 0; }

static int happens(const char *event) { return unlink(path_of(event)) == 0; }

static void note(const char *format, ...) {
    FILE *calls = fopen(path_of("calls"), "a");
    if (!calls) return;
    va_list values;
    va_start(values, format);
    vfprintf(calls, format, values);
    va_end(values);
    fputc('\n', calls);
    fclose(calls);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

/* A converter that runs in real time. An overrun stops it for good, after a pause. */
#define OVERRUN_S 0.3
struct converter {
    float *signal;
    long length, made, taken;
    double rate_hz, began, overran;
};

static void converter_start(struct converter *c, double rate_hz) {
    FILE *file = fopen(path_of("signal"), "rb");
    fseek(file, 0, SEEK_END);
    long length = ftell(file) / sizeof(float);
    rewind(file);
    free(c->signal);
    float *signal = malloc(length * sizeof(float));
    length = fread(signal, sizeof(float), length, file);
    fclose(file);
    *c = (struct converter){.signal = signal, .length = length, .rate_hz = rate_hz, .began = now()};
}

static long converter_waiting(struct converter *c) {
    if (!c->overran && (happens("overrun") || (c->taken && happens("overrun_midway"))))
        c->overran = now();
    if (!c->overran && !is("hung")) c->made = (now() - c->began) * c->rate_hz;
    return c->made - c->taken;
}

static int converter_overran(struct converter *c) {
    return c->overran && now() > c->overran + OVERRUN_S;
}

/* Input n carries the signal divided by n + 1, so that a test can tell the inputs apart. */
static double converter_sample(struct converter *c, long ahead, int input, double limit) {
    double value = c->signal[(c->taken + ahead) % c->length] / (input + 1.0);
    return value > limit ? limit : value < -limit ? -limit : value;
}
