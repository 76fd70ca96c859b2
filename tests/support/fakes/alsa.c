/* An ALSA capture device under the real alsa-lib and PortAudio: two channels of 24 bits, at the
 * rates of a Digiducer. It plays a file in real time. The signal is a fraction of full scale. */
#define FAKE_NAME "audio"
#define PIC
#include <alsa/asoundlib.h>
#include <alsa/pcm_external.h>
#include <sys/timerfd.h>

#include "fake.h"

struct card {
    snd_pcm_ioplug_t io;
    struct converter converter;
    int running;
};

static int start(snd_pcm_ioplug_t *io) {
    struct card *card = io->private_data;
    converter_start(&card->converter, io->rate);
    card->running = 1;
    return 0;
}

static int stop(snd_pcm_ioplug_t *io) { return ((struct card *)io->private_data)->running = 0; }

static int prepare(snd_pcm_ioplug_t *io) { return is("plugged") ? stop(io) : -ENODEV; }

static snd_pcm_sframes_t pointer(snd_pcm_ioplug_t *io) {
    struct card *card = io->private_data;
    struct converter *c = &card->converter;
    if (!card->running) return 0;
    if (!is("plugged")) return -ENODEV;
    converter_waiting(c);
    if (c->made - (long)io->appl_ptr >= (long)io->buffer_size || converter_overran(c)) return -EPIPE;
    return c->made % io->buffer_size;
}

static snd_pcm_sframes_t transfer(snd_pcm_ioplug_t *io, const snd_pcm_channel_area_t *areas,
                                  snd_pcm_uframes_t offset, snd_pcm_uframes_t count) {
    struct converter *c = &((struct card *)io->private_data)->converter;
    uint8_t *to = (uint8_t *)areas->addr + offset * areas->step / 8;
    c->taken = io->appl_ptr;
    for (long i = 0; i < (long)count; i++)
        for (int input = 0; input < 2; input++, to += 3) {
            int32_t counts = converter_sample(c, i, input, 1) * 0x7FFFFF;
            memcpy(to, &counts, 3);
        }
    return count;
}

static int poll_revents(snd_pcm_ioplug_t *io, struct pollfd *fds, unsigned count,
                        unsigned short *events) {
    uint64_t ticks;
    if (read(io->poll_fd, &ticks, sizeof ticks) < 0) ticks = 0;
    snd_pcm_sframes_t waiting = snd_pcm_avail_update(io->pcm);
    *events = waiting < 0 ? POLLERR : waiting >= (long)io->period_size ? POLLIN : 0;
    return 0;
}

static int close_card(snd_pcm_ioplug_t *io) {
    struct card *card = io->private_data;
    close(io->poll_fd);
    free(card->converter.signal);
    free(card);
    return 0;
}

static const snd_pcm_ioplug_callback_t callbacks = {
    .start = start, .stop = stop, .prepare = prepare, .pointer = pointer, .transfer = transfer,
    .poll_revents = poll_revents, .close = close_card,
};

SND_PCM_PLUGIN_DEFINE_FUNC(fake) {
    static const unsigned access[] = {SND_PCM_ACCESS_MMAP_INTERLEAVED};
    static const unsigned formats[] = {SND_PCM_FORMAT_S24_3LE};
    static const unsigned rates[] = {8000, 11025, 16000, 22050, 32000, 44100, 48000};
    if (stream != SND_PCM_STREAM_CAPTURE || !is("plugged")) return -ENODEV;
    struct card *card = calloc(1, sizeof *card);
    snd_pcm_ioplug_t *io = &card->io;
    *io = (snd_pcm_ioplug_t){
        .version = SND_PCM_IOPLUG_VERSION, .name = "fake", .callback = &callbacks,
        .private_data = card, .poll_events = POLLIN,
        .poll_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK),
    };
    timerfd_settime(io->poll_fd, 0, &(struct itimerspec){{0, 5000000}, {0, 5000000}}, NULL);
    int error = snd_pcm_ioplug_create(io, name, stream, mode);
    if (error) return error;
    snd_pcm_ioplug_set_param_list(io, SND_PCM_IOPLUG_HW_ACCESS, 1, access);
    snd_pcm_ioplug_set_param_list(io, SND_PCM_IOPLUG_HW_FORMAT, 1, formats);
    snd_pcm_ioplug_set_param_list(io, SND_PCM_IOPLUG_HW_RATE, 7, rates);
    snd_pcm_ioplug_set_param_minmax(io, SND_PCM_IOPLUG_HW_CHANNELS, 2, 2);
    snd_pcm_ioplug_set_param_minmax(io, SND_PCM_IOPLUG_HW_PERIOD_BYTES, 96, 1 << 18);
    snd_pcm_ioplug_set_param_minmax(io, SND_PCM_IOPLUG_HW_PERIODS, 2, 1024);
    *pcmp = io->pcm;
    return 0;
}

SND_PCM_PLUGIN_SYMBOL(fake)
