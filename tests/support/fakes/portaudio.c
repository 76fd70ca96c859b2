/* Stands in for a libportaudio.so.2 that has the PulseAudio backend, on a host with no server.
 * One backend that fails makes the whole library fail to start. */
enum { UNANTICIPATED_HOST_ERROR = -9999, NOT_INITIALIZED = -10000, PULSEAUDIO = 16 };

static const struct { int host_api; long code; const char *text; } failure = {
    PULSEAUDIO, 0, "PulseAudio_Initialize: Can't connect to server"};

int Pa_Initialize(void) { return UNANTICIPATED_HOST_ERROR; }
const char *Pa_GetErrorText(int code) { return "Unanticipated host error"; }
const void *Pa_GetLastHostErrorInfo(void) { return &failure; }
int Pa_HostApiTypeIdToHostApiIndex(int host_api) { return NOT_INITIALIZED; }
