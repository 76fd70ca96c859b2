/* Stands in for libdaqhats.so.1, with MCC 172s at addresses 0 to 3. The signal is in volts, and
 * input n of board b carries it as input 2b + n. */
#define FAKE_NAME "mcc172"
#include "fake.h"
#include <fcntl.h>

enum { BOARDS = 4, BAD_PARAMETER = -1, BUSY = -2, TIMEOUT = -3, UNAVAILABLE = -6, NO_ANSWER = -7 };
enum { LOCAL, MASTER, SLAVE };

static struct board {
    int clock, mask, polls, handles, spi;
    double rate_hz, sensitivity[2];
    struct converter converter;
} boards[8];

struct hat_info { uint8_t address; uint16_t id, version; char name[256]; };

#define WHEN_IDLE if (!is("plugged")) return NO_ANSWER; if (boards[address].mask) return BUSY

int hat_list(uint16_t id, struct hat_info *list) {
    if (!is("plugged") || id != 0x145) return 0;
    for (int i = 0; list && i < BOARDS; i++) list[i] = (struct hat_info){i, id, 1, "MCC 172"};
    return BOARDS;
}

/* As in MCC's library, a board that does not answer leaves its SPI descriptor open. */
int mcc172_open(uint8_t address) {
    struct board *board = &boards[address];
    if (address >= BOARDS) return UNAVAILABLE;
    if (!board->handles) board->spi = open(path_of("spidev0.0"), O_RDWR | O_CREAT, 0600);
    board->handles = is("silent") ? 0 : board->handles + 1;
    return board->handles ? 0 : TIMEOUT;
}

int mcc172_a_in_scan_cleanup(uint8_t address) { return boards[address].mask = 0; }

int mcc172_close(uint8_t address) {
    if (!boards[address].handles) return BAD_PARAMETER;
    if (!--boards[address].handles) close(boards[address].spi);
    return mcc172_a_in_scan_cleanup(address);
}

/* Unique to the test, since the driver's locks are named after it. */
int mcc172_serial(uint8_t address, char *serial) {
    uint32_t hash = address;
    for (const char *at = path_of(""); *at; at++) hash = hash * 31 + *at;
    sprintf(serial, "%08X", hash);
    return 0;
}

int mcc172_iepe_config_write(uint8_t address, uint8_t input, uint8_t on) {
    WHEN_IDLE;
    note("iepe %d %d %s", address, input, on ? "on" : "off");
    return 0;
}

int mcc172_a_in_sensitivity_write(uint8_t address, uint8_t input, double mv_per_unit) {
    WHEN_IDLE;
    boards[address].sensitivity[input] = mv_per_unit;
    return 0;
}

int mcc172_a_in_clock_config_write(uint8_t address, uint8_t clock, double rate_hz) {
    WHEN_IDLE;
    note("clock %d %s", address, clock == MASTER ? "master" : clock == SLAVE ? "slave" : "local");
    boards[address].clock = clock;
    boards[address].rate_hz = 51200.0 / (int)(51200 / rate_hz + 0.5);
    boards[address].polls = 0;
    return 0;
}

/* The rate is wrong until the clock has locked. MCC's library finds it by integer division. */
int mcc172_a_in_clock_config_read(uint8_t address, uint8_t *clock, double *rate_hz, uint8_t *locked) {
    *clock = address == BOARDS - 1 && is("foreign_master") ? MASTER : boards[address].clock;
    *locked = ++boards[address].polls > 2;
    *rate_hz = *locked ? (int)boards[address].rate_hz : 200;
    return 0;
}

int mcc172_a_in_scan_start(uint8_t address, uint8_t mask, uint32_t samples, uint32_t options) {
    WHEN_IDLE;
    if (options != 0x10) return BAD_PARAMETER;
    converter_start(&boards[address].converter, boards[address].rate_hz);
    boards[address].mask = mask;
    return 0;
}

int mcc172_a_in_scan_stop(uint8_t address) { return is("plugged") ? 0 : NO_ANSWER; }

int mcc172_a_in_scan_channel_count(uint8_t address) {
    return __builtin_popcount(boards[address].mask);
}

int mcc172_a_in_scan_read(uint8_t address, uint16_t *status, int32_t most, double timeout,
                          double *samples, uint32_t room, uint32_t *read) {
    struct board *board = &boards[address];
    struct converter *c = &board->converter;
    if (!board->mask) return UNAVAILABLE;
    if (timeout || room < most * mcc172_a_in_scan_channel_count(address)) return BAD_PARAMETER;
    long count = is("plugged") ? converter_waiting(c) : 0;
    if (count > most) count = most;
    for (long i = 0; i < count; i++)
        for (int input = 0; input < 2; input++)
            if (board->mask >> input & 1)
                *samples++ = converter_sample(c, i, 2 * address + input, 5) * 1000 /
                             board->sensitivity[input];
    c->taken += *read = count;
    *status = !is("plugged") ? 0 : converter_overran(c) ? (is("hardware") ? 1 : 2) : 8;
    return 0;
}

/* The wrapper binds these too. */
#define UNUSED(name) int mcc172_##name(void) { return UNAVAILABLE; }
UNUSED(blink_led) UNUSED(firmware_version) UNUSED(calibration_date)
UNUSED(calibration_coefficient_read) UNUSED(calibration_coefficient_write)
UNUSED(iepe_config_read) UNUSED(a_in_sensitivity_read) UNUSED(trigger_config)
UNUSED(a_in_scan_status) UNUSED(a_in_scan_buffer_size)
UNUSED(test_signals_read) UNUSED(test_signals_write)
