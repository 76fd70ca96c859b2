/* Builds the frames that ballpass's serial driver reads. C99; no heap, no system calls. */
#ifndef BALLPASS_FRAME_H
#define BALLPASS_FRAME_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define BALLPASS_MOST_PAYLOAD_BYTES 4096
#define BALLPASS_OVERHEAD_BYTES 26

struct ballpass_sender {
    uint8_t bits;          /* of the converter, 8 to 24; above 16, a sample takes three bytes */
    uint16_t channels;     /* 1 to 64 */
    uint32_t rate_millihz; /* the rate that the sensor really has */
    float counts_per_g;    /* 0 if not known */
    uint32_t counter;      /* add the samples that you drop, so that the loss is counted */
};

/* Writes a frame of `count` samples of each channel, interleaved in `samples`, and advances the
 * counter. Returns its length, or 0 if it would not fit in `room` bytes or in one frame. */
size_t ballpass_frame(struct ballpass_sender *sender, const int32_t *samples, uint16_t count,
                      uint8_t *frame, size_t room);

#ifdef __cplusplus
}
#endif

#endif
