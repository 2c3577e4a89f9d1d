/* elmcore for C, and for any language that can call C. See docs/embedding.md.
 *
 * A function that returns a status reports every fault that way, and leaves its objects as they
 * were. Matrices are row-major, and rows are samples. The caller owns every output array. An
 * object serves one thread at a time, unless its comment says otherwise. */
#ifndef ELMCORE_H
#define ELMCORE_H

#include <stddef.h>
#include <stdint.h>

#ifndef ELMCORE_API
#define ELMCORE_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef enum elmcore_status {
  ELMCORE_OK = 0,
  ELMCORE_BAD_ARGUMENT = 1,
  ELMCORE_NOT_FINITE = 2, /* infinity in a prediction's input, or NaN if the model takes no gaps */
  ELMCORE_OVERFLOW = 3,
  ELMCORE_BUSY = 4, /* another thread is using this predictor */
  ELMCORE_CANNOT_OPEN = 5,
  ELMCORE_BAD_FILE = 6, /* not a model file, damaged, or newer */
  ELMCORE_OUT_OF_MEMORY = 7,
  ELMCORE_FAILED = 8
} elmcore_status;

enum { ELMCORE_FLOAT32 = 1, ELMCORE_FLOAT64 = 2, ELMCORE_UINT8 = 3, ELMCORE_INT64 = 4 };

/* Contiguous numbers of one of the types above. They are only read. */
typedef struct elmcore_matrix {
  const void* data;
  int type;
  int64_t rows, cols;
} elmcore_matrix;

/* A fixed text for a status. */
ELMCORE_API const char* elmcore_status_text(elmcore_status status);
/* The cause of this thread's last failure, in any function but those that read a row or predict. */
ELMCORE_API const char* elmcore_last_error(void);
ELMCORE_API const char* elmcore_version(void);
/* "baseline", "avx2" or "avx512". */
ELMCORE_API elmcore_status elmcore_instruction_set(const char** name);
/* For solvers, learning and loading. Prediction always runs on the caller's thread alone. */
ELMCORE_API elmcore_status elmcore_set_threads(int count);

/* Prediction */

typedef struct elmcore_predictor elmcore_predictor;

/* `path` is UTF-8. */
ELMCORE_API elmcore_status elmcore_predictor_load(const char* path, elmcore_predictor** predictor);
ELMCORE_API elmcore_status elmcore_predictor_from_memory(const void* file, size_t size,
                                                         elmcore_predictor** predictor);
/* A predictor for another thread: it shares the weights, and has scratch memory of its own.
 * Any thread may call this and the five functions after it at any time. */
ELMCORE_API elmcore_status elmcore_predictor_copy(const elmcore_predictor* predictor,
                                                  elmcore_predictor** copy);
ELMCORE_API int64_t elmcore_predictor_inputs(const elmcore_predictor* predictor);
ELMCORE_API int64_t elmcore_predictor_outputs(const elmcore_predictor* predictor);
/* 0 unless it is a classifier. */
ELMCORE_API int64_t elmcore_predictor_classes(const elmcore_predictor* predictor);
/* UTF-8 that lasts as long as the predictor, or NULL if there is none of that number. */
ELMCORE_API const char* elmcore_predictor_label(const elmcore_predictor* predictor, int64_t number);
ELMCORE_API const char* elmcore_predictor_feature_name(const elmcore_predictor* predictor,
                                                       int64_t number);
/* A reader sees the old file or the new one. */
ELMCORE_API elmcore_status elmcore_predictor_save(const elmcore_predictor* predictor,
                                                  const char* path);
/* `*size` gives the room at `file`, and gets the length. A `file` of NULL only asks for that. */
ELMCORE_API elmcore_status elmcore_predictor_to_memory(const elmcore_predictor* predictor,
                                                       void* file, size_t* size);
ELMCORE_API void elmcore_predictor_free(elmcore_predictor* predictor);

/* These five allocate nothing, take no lock and make no system call. After a failure, the contents
 * of the output are unspecified. */

/* Turns a raw row of a table into the numbers that the next four functions and a learner take.
 * `cells` are UTF-8, as in a CSV file: a value as the fit had it written, or NULL or "" for a gap.
 * An unknown category is no fault. `bad_column`, unless NULL, gets the number of a cell that is not
 * of its column's type, or else -1. Any thread may call this at any time. */
ELMCORE_API elmcore_status elmcore_read_row(const elmcore_predictor* predictor,
                                            const char* const* cells, int64_t count, double* row,
                                            int64_t* bad_column);
/* rows × outputs class scores, targets or features. Two classes have one score, which is positive
 * for the second. */
ELMCORE_API elmcore_status elmcore_scores(elmcore_predictor* predictor, const elmcore_matrix* x,
                                          double* scores);
/* A class number for each row. */
ELMCORE_API elmcore_status elmcore_classify(elmcore_predictor* predictor, const elmcore_matrix* x,
                                            int64_t* classes);
/* rows × classes or, for a model with several labels a row, rows × outputs. */
ELMCORE_API elmcore_status elmcore_probabilities(elmcore_predictor* predictor,
                                                 const elmcore_matrix* x, double* probabilities);
/* rows × outputs × 2: the lower and the upper end of a regressor's prediction intervals. `coverage`
 * lies strictly between 0 and 1. */
ELMCORE_API elmcore_status elmcore_intervals(elmcore_predictor* predictor, const elmcore_matrix* x,
                                             double coverage, double* ends);

/* Training. `y` holds targets, or one column of class numbers. `weights` is NULL, or has one for
 * each row. */

/* Zeros and NULLs ask for the defaults, as does NULL for the whole. Python's estimators explain
 * the settings; those that are left open are tuned. */
typedef struct elmcore_model_options {
  int64_t classes; /* 0 for regression */
  int64_t hidden;  /* a plain layer of these nodes; a learner has 500 by default */
  double alpha, gain;
  const char* activation;
  uint64_t seed;     /* as Python's random_state */
  double forgetting; /* these two are for a learner */
  int64_t warm_up;   /* rows, 1000 by default */
} elmcore_model_options;

/* They compute in float if `x` is float32 or uint8. An H-ELM has `depth` autoencoders of the widths
 * in `layers` or, with a depth of 0, the default ones. */
ELMCORE_API elmcore_status elmcore_fit_elm(const elmcore_matrix* x, const elmcore_matrix* y,
                                           const double* weights,
                                           const elmcore_model_options* options,
                                           elmcore_predictor** predictor);
ELMCORE_API elmcore_status elmcore_fit_helm(const elmcore_matrix* x, const elmcore_matrix* y,
                                            const double* weights, const int64_t* layers,
                                            int64_t depth, const elmcore_model_options* options,
                                            elmcore_predictor** predictor);

/* A model whose readout goes on learning */
typedef struct elmcore_learner elmcore_learner;

/* An OS-ELM, for `y` of this many columns. It has no answer before its first row. Its
 * features are in float if that row is float32 or uint8. */
ELMCORE_API elmcore_status elmcore_learner_new(int64_t inputs, int64_t targets,
                                               const elmcore_model_options* options,
                                               elmcore_learner** learner);
/* A OneClassELM, which is to flag this share of normal rows, or 5% for 0. Its updates take NULL for
 * `y`. Its score is negative for an outlier, whose class is 0. */
ELMCORE_API elmcore_status elmcore_detector_new(int64_t inputs, double contamination,
                                                const elmcore_model_options* options,
                                                elmcore_learner** learner);
/* It is warm at once, unless the file kept the rows of a warm-up. */
ELMCORE_API elmcore_status elmcore_learner_load(const char* path, elmcore_learner** learner);
ELMCORE_API elmcore_status elmcore_learner_from_memory(const void* file, size_t size,
                                                       elmcore_learner** learner);
ELMCORE_API int64_t elmcore_learner_inputs(const elmcore_learner* learner);
ELMCORE_API int64_t elmcore_learner_outputs(const elmcore_learner* learner);
ELMCORE_API int64_t elmcore_learner_classes(const elmcore_learner* learner);
/* These three are as a predictor's. */
ELMCORE_API const char* elmcore_learner_label(const elmcore_learner* learner, int64_t number);
ELMCORE_API const char* elmcore_learner_feature_name(const elmcore_learner* learner,
                                                     int64_t number);
ELMCORE_API elmcore_status elmcore_learner_read_row(const elmcore_learner* learner,
                                                    const char* const* cells, int64_t count,
                                                    double* row, int64_t* bad_column);
/* Once it is warm, up to 16 sound rows allocate nothing, take no lock and make no system call. */
ELMCORE_API elmcore_status elmcore_learner_update(elmcore_learner* learner, const elmcore_matrix* x,
                                                  const elmcore_matrix* y, const double* weights);
/* As a predictor's, and as free of allocation, but a row costs half an update. With forgetting,
 * each node's penalty is only near alpha; a frozen learner's is exact. */
ELMCORE_API elmcore_status elmcore_learner_scores(elmcore_learner* learner, const elmcore_matrix* x,
                                                  double* scores);
ELMCORE_API elmcore_status elmcore_learner_classify(elmcore_learner* learner,
                                                    const elmcore_matrix* x, int64_t* classes);
ELMCORE_API elmcore_status elmcore_learner_probabilities(elmcore_learner* learner,
                                                         const elmcore_matrix* x,
                                                         double* probabilities);
ELMCORE_API elmcore_status elmcore_learner_intervals(elmcore_learner* learner,
                                                     const elmcore_matrix* x, double coverage,
                                                     double* ends);
/* A predictor of the model as it is now. Later updates do not change it. This and a save first do
 * any slow work that is due. */
ELMCORE_API elmcore_status elmcore_learner_freeze(const elmcore_learner* learner,
                                                  elmcore_predictor** predictor);
/* Writes a file that loads as a learner or a predictor, and that Python goes on training. A reader
 * sees the old file or the new one, which keeps its permissions. It holds no training row. */
ELMCORE_API elmcore_status elmcore_learner_save(const elmcore_learner* learner, const char* path);
/* The same with the learner's sample of rows, so that it goes on as if never saved. */
ELMCORE_API elmcore_status elmcore_learner_save_with_rows(const elmcore_learner* learner,
                                                          const char* path);
/* Either file, as elmcore_predictor_to_memory gives it. */
ELMCORE_API elmcore_status elmcore_learner_to_memory(const elmcore_learner* learner, int keep_rows,
                                                     void* file, size_t* size);
ELMCORE_API void elmcore_learner_free(elmcore_learner* learner);

/* Slow work: choosing features in the warm-up, and later reviewing them and calibrating. An update
 * does it when it is due, unless the learner is deferred, or is warm and gets up to 16 rows. A
 * program that does it after just the rows that it waits for gets the model that Python does. */

/* While `deferred` is not 0, no update does slow work, so the first answer needs some too. */
ELMCORE_API elmcore_status elmcore_learner_defer(elmcore_learner* learner, int deferred);
/* Rows of positive weight. It is 0 from when work is due until that has taken effect. */
ELMCORE_API int64_t elmcore_learner_rows_until_due(const elmcore_learner* learner);
/* Does it now, if any is due. */
ELMCORE_API elmcore_status elmcore_learner_work(elmcore_learner* learner);

/* The same work on a copy of the learner. Any thread may run it, while the learner goes on. */
typedef struct elmcore_job elmcore_job;

ELMCORE_API elmcore_status elmcore_job_new(const elmcore_learner* learner, elmcore_job** job);
ELMCORE_API elmcore_status elmcore_job_run(elmcore_job* job);
/* Has a job that has run take effect, unless the learner has done the work itself since. New
 * features learn the rows that came meanwhile from the learner's sample. */
ELMCORE_API elmcore_status elmcore_learner_finish(elmcore_learner* learner, elmcore_job* job);
ELMCORE_API void elmcore_job_free(elmcore_job* job);

/* Solvers. The first two compute in float if every matrix is float32 or uint8. All else is double.
 */

/* x = argmin ‖AX − B‖² + alpha ‖X‖², of a->cols × b->cols. `weights` is NULL, or has one for each
 * row. */
ELMCORE_API elmcore_status elmcore_ridge(const elmcore_matrix* a, const elmcore_matrix* b,
                                         double alpha, const double* weights, double* x);
/* x = (AᵀA + alpha I)⁻¹ Aᵀ, or its limit at alpha = 0, of a->cols × a->rows. */
ELMCORE_API elmcore_status elmcore_pinv(const elmcore_matrix* a, double alpha, double* x);

typedef struct elmcore_fista_options {
  double l1, l2;
  int64_t max_iterations; /* 0 for the default */
  double tolerance;       /* 0 for the default */
} elmcore_fista_options;

typedef struct elmcore_fista_summary {
  int64_t iterations;
  int converged;
  double objective;
} elmcore_fista_summary;

/* x = argmin ½‖AX − B‖² + l1 ‖X‖₁ + ½ l2 ‖X‖². `start` and `summary` may be NULL. Running out of
 * iterations is no failure: the summary tells it. */
ELMCORE_API elmcore_status elmcore_fista(const elmcore_matrix* a, const elmcore_matrix* b,
                                         const elmcore_fista_options* options,
                                         const elmcore_matrix* start, double* x,
                                         elmcore_fista_summary* summary);

/* Compressed columns: column j has the entries from starts[j] to starts[j + 1], and their rows
 * ascend. They are only read, and never made dense. */
typedef struct elmcore_sparse {
  int64_t rows, cols;
  const int64_t* starts;
  const int32_t* indices;
  const double* values;
} elmcore_sparse;

/* As elmcore_ridge. `converged`, unless NULL, gets 0 if a large problem was too ill-conditioned. */
ELMCORE_API elmcore_status elmcore_sparse_ridge(const elmcore_sparse* a, const elmcore_matrix* b,
                                                double alpha, const double* weights, double* x,
                                                int* converged);

/* Zeros and NULLs ask for the defaults. */
typedef struct elmcore_path_options {
  const double* l1s; /* `count` of them, best in descending order. Without them, they fall evenly in
                        their logarithm from the largest useful one to a thousandth of it. */
  int64_t count;
  double l2;
  int64_t max_iterations;
  double tolerance;
  const double* factors; /* on the penalty of each column of A */
  const int64_t* groups; /* a label for each column of A; a group's rows of x are zero together */
  const double* weights; /* of the rows */
  const elmcore_matrix* start;
  int positive, fit_intercept;
} elmcore_path_options;

typedef struct elmcore_path_point {
  double l1, objective;
  double gap; /* the objective is at most this far above the least */
  int64_t iterations;
  int converged;
} elmcore_path_point;

/* elmcore_fista with all its options, for one l1 or several. For each, `x` gets a->cols × b->cols
 * numbers, `intercepts` b->cols, and `points` one. The last two may be NULL. */
ELMCORE_API elmcore_status elmcore_fista_path(const elmcore_matrix* a, const elmcore_matrix* b,
                                              const elmcore_path_options* options, double* x,
                                              double* intercepts, elmcore_path_point* points);
ELMCORE_API elmcore_status elmcore_sparse_fista_path(const elmcore_sparse* a,
                                                     const elmcore_matrix* b,
                                                     const elmcore_path_options* options, double* x,
                                                     double* intercepts,
                                                     elmcore_path_point* points);

/* Ridge regression on a stream, always in double */

typedef struct elmcore_online_ridge elmcore_online_ridge;

ELMCORE_API elmcore_status elmcore_online_ridge_new(int64_t features, int64_t targets, double alpha,
                                                    double forgetting,
                                                    elmcore_online_ridge** solver);
ELMCORE_API elmcore_status elmcore_online_ridge_update(elmcore_online_ridge* solver,
                                                       const elmcore_matrix* a,
                                                       const elmcore_matrix* b,
                                                       const double* weights);
/* Takes out rows that were added with these weights. It needs a forgetting of 1. */
ELMCORE_API elmcore_status elmcore_online_ridge_remove(elmcore_online_ridge* solver,
                                                       const elmcore_matrix* a,
                                                       const elmcore_matrix* b,
                                                       const double* weights);
ELMCORE_API elmcore_status elmcore_online_ridge_merge(elmcore_online_ridge* solver,
                                                      const elmcore_online_ridge* later);
/* features × targets. */
ELMCORE_API elmcore_status elmcore_online_ridge_solve(const elmcore_online_ridge* solver,
                                                      double* x);
ELMCORE_API void elmcore_online_ridge_free(elmcore_online_ridge* solver);

#ifdef __cplusplus
}
#endif

#endif
