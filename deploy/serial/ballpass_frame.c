#include "ballpass_frame.h"

#include <string.h>

static uint8_t *put(uint8_t *at, uint32_t value, unsigned bytes) {
    for (; bytes; bytes--, value >>= 8) *at++ = (uint8_t)value;
    return at;
}

/* The CRC-32 of zlib and Ethernet. Use your chip's CRC unit if it has one. */
static uint32_t crc32(const uint8_t *at, const uint8_t *end) {
    uint32_t crc = 0xFFFFFFFF;
    while (at < end) {
        crc ^= *at++;
        for (int bit = 0; bit < 8; bit++) crc = (crc >> 1) ^ (crc & 1 ? 0xEDB88320 : 0);
    }
    return ~crc;
}

size_t ballpass_frame(struct ballpass_sender *sender, const int32_t *samples, uint16_t count,
                      uint8_t *frame, size_t room) {
    unsigned width = sender->bits <= 16 ? 2 : 3;
    uint32_t values = (uint32_t)count * sender->channels, scale;
    if (!values || values > BALLPASS_MOST_PAYLOAD_BYTES / width) return 0;
    if (values * width + BALLPASS_OVERHEAD_BYTES > room) return 0;
    memcpy(&scale, &sender->counts_per_g, sizeof scale);

    uint8_t *at = put(frame, 0x9A5042B5, 4); /* sync */
    at = put(at, 1, 1);                      /* version */
    at = put(at, sender->bits, 1);
    at = put(at, sender->channels, 2);
    at = put(at, count, 2);
    at = put(at, sender->rate_millihz, 4);
    at = put(at, scale, 4);
    at = put(at, sender->counter, 4);
    for (uint32_t i = 0; i < values; i++) at = put(at, (uint32_t)samples[i], width);
    at = put(at, crc32(frame, at), 4);

    sender->counter += count;
    return (size_t)(at - frame);
}
