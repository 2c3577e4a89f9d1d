/* Learns how one machine vibrates, and then raises an alarm when a bearing wears. */
#include "board.h"
#include "detector.h"

enum { kSamples = 64, kLearning = 1500, kWearFrom = 2000, kWindows = 2200, kAlarm = 8 };
static const float kTurn = 6.2831853f;

static float noise(void) {
  static unsigned long seed = 1;
  seed = (seed * 1664525 + 1013904223) & 0xffffffff;
  return (float)(seed >> 8) / 8388608 - 1;
}

/* Stands in for an accelerometer: a shaft and its harmonic, and later a bearing's ringing. */
static void read_sensor(int window, float* samples) {
  const float load = 1 + 0.2f * noise(), phase = kTurn * noise();
  const float wear = window < kWearFrom ? 0 : 0.25f;
  for (int t = 0; t < kSamples; ++t) {
    const float angle = phase + kTurn * (float)t / kSamples;
    samples[t] = load * (sinf(4 * angle) + 0.4f * sinf(8 * angle)) + wear * sinf(23 * angle) +
                 0.1f * noise();
  }
}

/* The amplitude in each band of two frequencies, by Goertzel's recurrence. */
static void measure_bands(const float* samples, detector_real* bands) {
  for (int band = 0; band < DETECTOR_INPUTS; ++band) {
    float power = 0;
    for (int k = 2 * band + 1; k <= 2 * band + 2; ++k) {
      const float twice = 2 * cosf(kTurn * (float)k / kSamples);
      float last = 0, before = 0;
      for (int t = 0; t < kSamples; ++t) {
        const float next = samples[t] + twice * last - before;
        before = last;
        last = next;
      }
      power += fabsf(last * last + before * before - twice * last * before);
    }
    bands[band] = 2 * sqrtf(power) / kSamples;
  }
}

int main(void) {
  static detector_state state;
  float samples[kSamples];
  detector_real bands[DETECTOR_INPUTS], score;
  int unusual = 0; /* windows in a row, since some normal ones look unusual too */
  detector_init(&state);
  for (int window = 0; window < kWindows; ++window) {
    read_sensor(window, samples);
    measure_bands(samples, bands);
    if (window < kLearning) {
      if (detector_update(&state, bands, 0) < 0) board_print("the sensor gave no number\n");
      continue;
    }
    if (window == kLearning) board_print("learned; watching\n");
    unusual = detector_predict_with(&state, bands, &score) == 1 ? 0 : unusual + 1;
    if (unusual == kAlarm) {
      board_print("alarm in window ");
      board_print_number((unsigned long)window);
      board_print("\n");
    }
  }
  return 0;
}
