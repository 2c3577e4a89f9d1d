/* predict MODEL.elm NUMBER...
 *
 * Prints one row's label, if the model has classes, and then its scores. */
#include <elmcore/elmcore.h>
#include <stdio.h>
#include <stdlib.h>

static int fail(const char* message) {
  fprintf(stderr, "%s\n", message);
  return 1;
}

static int answer(elmcore_predictor* predictor, char** words, double* row, double* scores) {
  const elmcore_matrix x = {row, ELMCORE_FLOAT64, 1, elmcore_predictor_inputs(predictor)};
  for (int64_t i = 0; i < x.cols; ++i) {
    char* end;
    row[i] = strtod(words[i], &end);
    if (end == words[i] || *end) {
      fprintf(stderr, "'%s' is not a number\n", words[i]);
      return 1;
    }
  }
  const elmcore_status status = elmcore_scores(predictor, &x, scores);
  if (status != ELMCORE_OK) return fail(elmcore_status_text(status));
  int64_t best;
  if (elmcore_classify(predictor, &x, &best) == ELMCORE_OK)
    printf("%s\t", elmcore_predictor_label(predictor, best));
  for (int64_t j = 0; j < elmcore_predictor_outputs(predictor); ++j)
    printf("%s%.17g", j ? "\t" : "", scores[j]);
  printf("\n");
  return 0;
}

int main(int argc, char** argv) {
  if (argc < 2) return fail("usage: predict MODEL.elm NUMBER...");
  elmcore_predictor* predictor;
  if (elmcore_predictor_load(argv[1], &predictor) != ELMCORE_OK) return fail(elmcore_last_error());

  const int64_t inputs = elmcore_predictor_inputs(predictor);
  double* numbers = calloc((size_t)(inputs + elmcore_predictor_outputs(predictor)), sizeof(double));
  int result = 1;
  if (argc - 2 != inputs) {
    fprintf(stderr, "the model needs %lld numbers; got %d\n", (long long)inputs, argc - 2);
  } else {
    result = numbers ? answer(predictor, argv + 2, numbers, numbers + inputs) : fail("no memory");
  }
  free(numbers);
  elmcore_predictor_free(predictor);
  return result;
}
