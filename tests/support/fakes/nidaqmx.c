/* Stands in for libnidaqmx.so. Mod1 is like an NI 9234. Mod2 has fault flags and several ranges.
 * Mod1 powers a sensor only when AC-coupled, and Mod2 is AC-coupled only when it powers one.
 * Mod3 has no IEPE supply. The chassis has no inputs. Rates are 51200/n. The signal is in volts. */
#define FAKE_NAME "nidaq"
#include "fake.h"

enum { BAD_VALUE = -200077, NO_DEVICE = -200220, NO_CHANNEL = -200170, NOT_OFFERED = -200452,
       NOT_ON_DEVICE = -200197, REMOVED = -88709, OVERRUN = -200279, TIMED_OUT = -200284,
       RESERVED = -50103, IEPE_WITH_DC = -201172, AC_WITHOUT_IEPE = -201498, NO_SUPPLY = -200161 };

static const struct model {
    const char *name, *product;
    int couplings, ranges, currents;
    double range[6], current[2];
} models[] = {
    {"Mod1", "NI 9234", 3, 2, 2, {-5, 5}, {0, 0.002}},
    {"Mod2", "Fake with flags", 3, 6, 2, {-1, 1, -10, 10, -30, 30}, {0, 0.004}},
    {"Mod3", "Fake without IEPE", 2, 2, 0, {-10, 10}, {0}},
};

struct task {
    int count, running, flags, flag_read;
    struct channel { char name[32]; int input, iepe, ac; double per_volt, range_v; } channels[16];
    double rate_hz;
    struct converter converter;
};

static const struct model *model_of(const char *name) {
    for (int i = 0; i < 3; i++)
        if (is("plugged") && !strncmp(name, models[i].name, 4) && strchr("/", name[4]))
            return &models[i];
    return NULL;
}

static int give(const void *from, unsigned count, size_t each, va_list out) {
    void *to = va_arg(out, void *);
    unsigned room = va_arg(out, unsigned);
    if (!room) return count;
    if (room < count) return -200228;
    memcpy(to, from, count * each);
    return 0;
}

static int text(const char *value, va_list out) { return give(value, strlen(value) + 1, 1, out); }

#define OUT va_list out; va_start(out, id)
#define GIVE(type, value) (*va_arg(out, type *) = (value), 0)

int DAQmxGetExtendedErrorInfo(char *to, unsigned room) {
    snprintf(to, room, "The fake refuses.\nIts message has two lines.");
    return 0;
}

int DAQmxGetSystemInfoAttribute(int id, ...) {
    OUT;
    if (id == 0x193B) return text(is("plugged") ? "Chassis, Mod1, Mod2, Mod3" : "", out);
    return GIVE(unsigned, 26);
}

int DAQmxGetDeviceAttribute(const char *name, int id, ...) {
    OUT;
    const struct model *m = model_of(name);
    char inputs[64];
    if (!strcmp(name, "Chassis")) return id == 0x231E ? text("", out) : NOT_ON_DEVICE;
    if (!m) return NO_DEVICE;
    snprintf(inputs, sizeof inputs, "%s/ai0:3", name);
    switch (id) {
    case 0x231E: return text(inputs, out);
    case 0x0631: return text(m->product, out);
    case 0x298D: return GIVE(double, 51200);
    case 0x2994: return GIVE(int, m->couplings);
    case 0x2990: return give(m->range, m->ranges, sizeof(double), out);
    case 0x29CB:
        return m->currents ? give(m->current, m->currents, sizeof(double), out) : NOT_ON_DEVICE;
    }
    return NOT_ON_DEVICE;
}

int DAQmxCreateTask(const char *name, struct task **task) {
    *task = calloc(1, sizeof **task);
    return 0;
}

int DAQmxClearTask(struct task *task) {
    note("clear");
    free(task->converter.signal);
    free(task);
    return is("plugged") ? 0 : REMOVED;
}

int DAQmxGetTaskAttribute(struct task *task, int id, ...) {
    OUT;
    char names[1024] = "";
    for (int i = 0; i < task->count; i++)
        strcat(strcat(names, i ? ", " : ""), task->channels[i].name);
    return id == 0x1276 ? text("task", out) : id == 0x1273 ? text(names, out) : NOT_OFFERED;
}

static int add(struct task *task, const char *name, double most, double per_volt) {
    const struct model *m = model_of(name);
    struct channel *channel = &task->channels[task->count];
    if (!m) return NO_DEVICE;
    if ((channel->input = atoi(name + 7)) > 3) return NO_CHANNEL;
    for (int i = 1; i < m->ranges; i += 2) {
        if (most / per_volt > m->range[i]) continue;
        strcpy(channel->name, name);
        channel->per_volt = per_volt;
        channel->range_v = m->range[i];
        task->flags |= m == &models[1];
        task->count++;
        return 0;
    }
    return BAD_VALUE;
}

int DAQmxCreateAIAccelChan(struct task *task, const char *name, const char *alias, int terminal,
                           double least, double most, int units, double sensitivity,
                           int sensitivity_units, int source, double amperes, const char *scale) {
    const struct model *m = model_of(name);
    if (units != 10186 || sensitivity_units != 12509 || least != -most) return BAD_VALUE;
    if (m && source == 10200 && is("no_supply")) return NO_SUPPLY;
    task->channels[task->count].iepe = source == 10200;
    if (m && source == 10200 && amperes != m->current[1]) return BAD_VALUE;
    note("accel %s %g g %g mA", name, most, source == 10200 ? 1000 * amperes : 0);
    return add(task, name, most, 1000 / sensitivity);
}

int DAQmxCreateAIVoltageChan(struct task *task, const char *name, const char *alias, int terminal,
                             double least, double most, int units, const char *scale) {
    note("voltage %s %g V", name, most);
    return add(task, name, most, 1);
}

int DAQmxSetChanAttribute(struct task *task, const char *name, int id, ...) {
    OUT;
    struct channel *last = &task->channels[task->count - 1];
    if (id == 0x17F4) last->iepe = va_arg(out, int) == 10200;
    if (id == 0x64) last->ac = va_arg(out, int) == 10045;
    if (id == 0x64) note("coupling %s %s", name, last->ac ? "AC" : "DC");
    else if (id == 0x17F5) note("excite %s %g mA", name, 1000 * va_arg(out, double));
    else if ((id == 0x30FF || id == 0x3194) && model_of(name) == &models[1])
        note("detect %s %s", name, id == 0x30FF ? "open" : "short");
    else if (id != 0x17F4 && id != 0x17F6) return NOT_OFFERED;
    return 0;
}

int DAQmxGetChanAttribute(struct task *task, const char *name, int id, ...) {
    OUT;
    for (struct channel *c = task->channels; c < task->channels + task->count; c++)
        if (id == 0x17DD && !strcmp(c->name, name)) return GIVE(double, c->range_v * c->per_volt);
    return NOT_OFFERED;
}

int DAQmxCfgSampClkTiming(struct task *task, const char *source, double rate_hz, int edge, int mode,
                          uint64_t samples) {
    if (mode != 10123 || rate_hz > 51200) return BAD_VALUE;
    task->rate_hz = 51200.0 / (int)(51200 / rate_hz + (is("nearest") ? 0.5 : 0));
    return 0;
}

int DAQmxGetTimingAttribute(struct task *task, int id, ...) {
    OUT;
    return id == 0x1344 ? GIVE(double, task->rate_hz) : NOT_OFFERED;
}

int DAQmxSetBufferAttribute(struct task *task, int id, ...) {
    OUT;
    note("buffer %u", va_arg(out, unsigned));
    return id == 0x186C ? 0 : NOT_OFFERED;
}

int DAQmxTaskControl(struct task *task, int action) {
    for (struct channel *c = task->channels; c < task->channels + task->count; c++) {
        if (model_of(c->name) == &models[0] && c->iepe && !c->ac) return IEPE_WITH_DC;
        if (model_of(c->name) == &models[1] && !c->iepe && c->ac) return AC_WITHOUT_IEPE;
    }
    return is("reserved") ? RESERVED : 0;
}

int DAQmxStartTask(struct task *task) {
    if (task->running) return -200479;
    converter_start(&task->converter, task->rate_hz);
    task->running = 1;
    return 0;
}

int DAQmxStopTask(struct task *task) {
    task->running = 0;
    return 0;
}

static int status(struct task *task) {
    return !is("plugged") ? REMOVED : converter_overran(&task->converter) ? OVERRUN : 0;
}

int DAQmxIsTaskDone(struct task *task, unsigned *done) {
    *done = !task->running;
    return status(task);
}

/* The file named after a fault raises it on the last channel. Its list may be read only after
 * its flag. */
int DAQmxGetReadAttribute(struct task *task, int id, ...) {
    OUT;
    if (id == 0x217B) return GIVE(unsigned, task->count);
    if (id == 0x1223) return GIVE(unsigned, is("plugged") ? converter_waiting(&task->converter) : 0);
    if (!task->flags) return NOT_OFFERED;
    const char *fault = id == 0x2174 ? "overloaded" : id == 0x3100 ? "open" : id == 0x29E6 ? "short" : 0;
    if (fault) {
        task->flag_read = id;
        return GIVE(unsigned, is(fault));
    }
    return id == task->flag_read + 1 ? text(task->channels[task->count - 1].name, out) : BAD_VALUE;
}

int DAQmxReadAnalogF64(struct task *task, int count, double timeout, int fill, double *samples,
                       unsigned room, int *read, void *reserved) {
    struct converter *c = &task->converter;
    *read = 0;
    if (status(task)) return status(task);
    if (fill || count < 1 || room < count * task->count) return BAD_VALUE;
    if (count > converter_waiting(c)) return TIMED_OUT;
    for (struct channel *ch = task->channels; ch < task->channels + task->count; ch++)
        for (int i = 0; i < count; i++)
            *samples++ = ch->per_volt * converter_sample(c, i, ch->input, ch->range_v);
    c->taken += *read = count;
    return 0;
}
