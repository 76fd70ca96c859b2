/* A sender for Linux, and the pattern for firmware: it frames the samples on its standard input,
 * which are interleaved int32 counts, and writes them to its standard output at their own pace.
 * A file is repeated for ever.
 *
 *     cc -O2 -o sender sender.c ballpass_frame.c
 *     stty -F /dev/ttyUSB0 raw 921600
 *     ./sender 25600 1 16 2048 < counts.i32 > /dev/ttyUSB0
 */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "ballpass_frame.h"

#define FRAME_S 0.008
#define MOST_VALUES (BALLPASS_MOST_PAYLOAD_BYTES / 3)

/* In firmware, this waits for the sensor's FIFO or for a half-full DMA buffer. */
static int acquire(int32_t *samples, size_t values, long period_ns, struct timespec *due) {
    size_t got = fread(samples, sizeof *samples, values, stdin);
    while (got < values) {
        if (ftell(stdin) <= 0 || fseek(stdin, 0, SEEK_SET)) return 0;
        size_t more = fread(samples + got, sizeof *samples, values - got, stdin);
        if (!more) return 0;
        got += more;
    }
    due->tv_nsec += period_ns;
    due->tv_sec += due->tv_nsec / 1000000000;
    due->tv_nsec %= 1000000000;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, due, NULL);
    return 1;
}

int main(int argc, char **argv) {
    double rate_hz = argc == 5 ? atof(argv[1]) : 0;
    int channels = argc == 5 ? atoi(argv[2]) : 0, bits = argc == 5 ? atoi(argv[3]) : 0;
    if (!(rate_hz >= 200 && rate_hz <= 2e6) || channels < 1 || channels > 64 || bits < 8 ||
        bits > 24) {
        fputs("usage: sender RATE_HZ CHANNELS BITS COUNTS_PER_G < counts.i32 > PORT\n", stderr);
        return 2;
    }
    struct ballpass_sender sender = {
        .bits = (uint8_t)bits,
        .channels = (uint16_t)channels,
        .rate_millihz = (uint32_t)(rate_hz * 1000 + 0.5),
        .counts_per_g = (float)atof(argv[4]),
    };
    int count = (int)(rate_hz * FRAME_S);
    if (count > MOST_VALUES / channels) count = MOST_VALUES / channels;

    static int32_t samples[MOST_VALUES];
    static uint8_t frame[BALLPASS_MOST_PAYLOAD_BYTES + BALLPASS_OVERHEAD_BYTES];
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    while (acquire(samples, (size_t)(count * channels), (long)(1e9 * count / rate_hz), &due)) {
        size_t size = ballpass_frame(&sender, samples, (uint16_t)count, frame, sizeof frame);
        if (fwrite(frame, 1, size, stdout) < size || fflush(stdout)) return 1;
    }
    return 0;
}
