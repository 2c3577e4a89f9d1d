/* elmcore for C, and for any language that can call C. docs/embedding.md is the guide.
 *
 * A function that returns a status reports every error that way, and after an error its objects are
 * unchanged. Matrices are row-major, with a row for each sample. The caller allocates every output
 * array. Only one thread at a time may use an object, unless a comment says otherwise. */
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
  ELMCORE_NOT_FINITE = 2, /* the input has infinity, or NaN that the model cannot impute */
  ELMCORE_OVERFLOW = 3,
  ELMCORE_BUSY = 4, /* another thread is using this predictor */
  ELMCORE_CANNOT_OPEN = 5,
  ELMCORE_BAD_FILE = 6, /* not a model file, damaged, or newer */
  ELMCORE_OUT_OF_MEMORY = 7,
  ELMCORE_FAILED = 8
} elmcore_status;

enum { ELMCORE_FLOAT32 = 1, ELMCORE_FLOAT64 = 2, ELMCORE_UINT8 = 3, ELMCORE_INT64 = 4 };

/* A matrix of contiguous numbers, of one of the types above. The library never writes to it. */
typedef struct elmcore_matrix {
  const void* data;
  int type;
  int64_t rows, cols;
} elmcore_matrix;

/* A constant string that describes a status. */
ELMCORE_API const char* elmcore_status_text(elmcore_status status);
/* The message of this thread's last failure. The functions that read a row or predict do not set
 * it. */
ELMCORE_API const char* elmcore_last_error(void);
ELMCORE_API const char* elmcore_version(void);
/* Gets the instruction set in use: "baseline", "avx2" or "avx512". */
ELMCORE_API elmcore_status elmcore_instruction_set(const char** name);
/* Sets the number of threads for solvers, learning and loading. Prediction always runs on the
 * caller's thread alone. */
ELMCORE_API elmcore_status elmcore_set_threads(int count);

/* Prediction */

typedef struct elmcore_predictor elmcore_predictor;

/* Opens a model file, from a UTF-8 `path` or from its bytes in memory. */
ELMCORE_API elmcore_status elmcore_predictor_load(const char* path, elmcore_predictor** predictor);
ELMCORE_API elmcore_status elmcore_predictor_from_memory(const void* file, size_t size,
                                                         elmcore_predictor** predictor);
/* Makes a predictor for another thread. It shares the weights, and has its own scratch memory. Any
 * thread may call this function and the next five at any time. */
ELMCORE_API elmcore_status elmcore_predictor_copy(const elmcore_predictor* predictor,
                                                  elmcore_predictor** copy);
ELMCORE_API int64_t elmcore_predictor_inputs(const elmcore_predictor* predictor);
ELMCORE_API int64_t elmcore_predictor_outputs(const elmcore_predictor* predictor);
/* The number of classes, or 0 if the model is not a classifier. */
ELMCORE_API int64_t elmcore_predictor_classes(const elmcore_predictor* predictor);
/* The name of a class or of an input, in UTF-8, or NULL if there is no such name. The string lives
 * as long as the predictor. */
ELMCORE_API const char* elmcore_predictor_label(const elmcore_predictor* predictor, int64_t number);
ELMCORE_API const char* elmcore_predictor_feature_name(const elmcore_predictor* predictor,
                                                       int64_t number);
/* Writes a model file. It replaces an existing file atomically, so no reader sees a partial one. */
ELMCORE_API elmcore_status elmcore_predictor_save(const elmcore_predictor* predictor,
                                                  const char* path);
/* Writes the model file into a buffer. Pass the buffer's capacity in `*size`, which receives the
 * length of the file. To get only the length, pass NULL as `file`. */
ELMCORE_API elmcore_status elmcore_predictor_to_memory(const elmcore_predictor* predictor,
                                                       void* file, size_t* size);
ELMCORE_API void elmcore_predictor_free(elmcore_predictor* predictor);

/* The next five functions allocate nothing, take no lock and make no system call. After a failure,
 * the contents of the output are unspecified. */

/* Parses one row of text into the numbers that the next four functions and a learner take. `cells`
 * are UTF-8 strings, written as in the training data, with NULL or "" for a missing value. An
 * unknown category is not an error. Unless `bad_column` is NULL, it receives the index of a cell
 * that could not be parsed, or -1. Any thread may call this at any time. */
ELMCORE_API elmcore_status elmcore_read_row(const elmcore_predictor* predictor,
                                            const char* const* cells, int64_t count, double* row,
                                            int64_t* bad_column);
/* Writes rows × outputs numbers: class scores, predicted targets or features. With two classes
 * there is one score, which is positive for the second class. */
ELMCORE_API elmcore_status elmcore_scores(elmcore_predictor* predictor, const elmcore_matrix* x,
                                          double* scores);
/* Writes the index of the predicted class of each row. */
ELMCORE_API elmcore_status elmcore_classify(elmcore_predictor* predictor, const elmcore_matrix* x,
                                            int64_t* classes);
/* Writes rows × classes probabilities or, for a multilabel model, rows × outputs. */
ELMCORE_API elmcore_status elmcore_probabilities(elmcore_predictor* predictor,
                                                 const elmcore_matrix* x, double* probabilities);
/* Writes rows × outputs × 2 numbers: the lower and the upper end of each of a regressor's
 * prediction intervals. `coverage` must lie strictly between 0 and 1. */
ELMCORE_API elmcore_status elmcore_intervals(elmcore_predictor* predictor, const elmcore_matrix* x,
                                             double coverage, double* ends);

/* Training. `y` holds the targets, or one column of class indices. `weights` is NULL, or has a
 * weight for each row. */

/* A field that is 0 or NULL takes its default, as do all fields if you pass NULL for the options.
 * By default, the settings are tuned. They mean the same as in Python's estimators. */
typedef struct elmcore_model_options {
  int64_t classes; /* 0 for regression */
  int64_t hidden;  /* as Python's n_hidden; a learner has 500 by default */
  double alpha, gain;
  const char* activation;
  uint64_t seed;     /* as Python's random_state */
  double forgetting; /* only for a learner; 1 by default */
  int64_t warm_up;   /* only for a learner; 1000 rows by default */
} elmcore_model_options;

/* These train an ELM or an H-ELM. They compute in float if `x` is float32 or uint8. `layers` has
 * the widths of an H-ELM's `depth` autoencoders. With a depth of 0, it takes the default ones. */
ELMCORE_API elmcore_status elmcore_fit_elm(const elmcore_matrix* x, const elmcore_matrix* y,
                                           const double* weights,
                                           const elmcore_model_options* options,
                                           elmcore_predictor** predictor);
ELMCORE_API elmcore_status elmcore_fit_helm(const elmcore_matrix* x, const elmcore_matrix* y,
                                            const double* weights, const int64_t* layers,
                                            int64_t depth, const elmcore_model_options* options,
                                            elmcore_predictor** predictor);

/* Online learning. A learner is a model that can both predict and learn more rows. */
typedef struct elmcore_learner elmcore_learner;

/* Starts an OS-ELM. `targets` is the number of columns of `y`. The learner cannot predict until it
 * has learned a row. It computes its features in float if that first row is float32 or uint8. */
ELMCORE_API elmcore_status elmcore_learner_new(int64_t inputs, int64_t targets,
                                               const elmcore_model_options* options,
                                               elmcore_learner** learner);
/* Starts an outlier detector, like Python's OneClassELM. `contamination` is the fraction of normal
 * rows to flag, and 0 means 5%. Pass NULL as `y` in its updates. An outlier has a negative score
 * and the class 0. */
ELMCORE_API elmcore_status elmcore_detector_new(int64_t inputs, double contamination,
                                                const elmcore_model_options* options,
                                                elmcore_learner** learner);
/* Opens a saved model for further learning. Its warm-up counts as over, unless it was saved during
 * the warm-up together with its rows. */
ELMCORE_API elmcore_status elmcore_learner_load(const char* path, elmcore_learner** learner);
ELMCORE_API elmcore_status elmcore_learner_from_memory(const void* file, size_t size,
                                                       elmcore_learner** learner);
ELMCORE_API int64_t elmcore_learner_inputs(const elmcore_learner* learner);
ELMCORE_API int64_t elmcore_learner_outputs(const elmcore_learner* learner);
ELMCORE_API int64_t elmcore_learner_classes(const elmcore_learner* learner);
/* The next three work like the predictor's functions of the same names. */
ELMCORE_API const char* elmcore_learner_label(const elmcore_learner* learner, int64_t number);
ELMCORE_API const char* elmcore_learner_feature_name(const elmcore_learner* learner,
                                                     int64_t number);
ELMCORE_API elmcore_status elmcore_learner_read_row(const elmcore_learner* learner,
                                                    const char* const* cells, int64_t count,
                                                    double* row, int64_t* bad_column);
/* Learns more rows. After the warm-up, a call with up to 16 valid rows allocates nothing, takes no
 * lock and makes no system call. */
ELMCORE_API elmcore_status elmcore_learner_update(elmcore_learner* learner, const elmcore_matrix* x,
                                                  const elmcore_matrix* y, const double* weights);
/* The next four work like the predictor's functions, and do not allocate either. But each row takes
 * about half as long as an update. With forgetting, they use a ridge penalty that is only close to
 * alpha. A frozen learner uses exactly alpha. */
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
/* Makes a predictor of the model as it is now, which later updates do not change. Freezing and
 * saving first do any slow work that is due; see below. */
ELMCORE_API elmcore_status elmcore_learner_freeze(const elmcore_learner* learner,
                                                  elmcore_predictor** predictor);
/* Writes a file that loads as a learner or a predictor, and that Python can train further. It holds
 * no training rows. An existing file is replaced atomically, and keeps its permissions. */
ELMCORE_API elmcore_status elmcore_learner_save(const elmcore_learner* learner, const char* path);
/* The same, but the file also holds the learner's sample of training rows. The loaded learner then
 * continues exactly as if it had never been saved. */
ELMCORE_API elmcore_status elmcore_learner_save_with_rows(const elmcore_learner* learner,
                                                          const char* path);
/* Writes either of those files into a buffer, as elmcore_predictor_to_memory does. */
ELMCORE_API elmcore_status elmcore_learner_to_memory(const elmcore_learner* learner, int keep_rows,
                                                     void* file, size_t* size);
ELMCORE_API void elmcore_learner_free(elmcore_learner* learner);

/* Slow work. A learner chooses its features during the warm-up. From time to time after that, it
 * checks whether new features would be better, and recalibrates. An update does this work when it
 * is due, with two exceptions: if the learner is deferred, or if the warm-up is over and the update
 * has at most 16 rows. If you always have the work done as soon as it is due, you get the same
 * model as Python does. */

/* While `deferred` is not 0, no update does slow work. A new learner then cannot predict until you
 * have had that work done once. */
ELMCORE_API elmcore_status elmcore_learner_defer(elmcore_learner* learner, int deferred);
/* The number of rows of positive weight until slow work is due. It stays at 0 until that work has
 * been applied. */
ELMCORE_API int64_t elmcore_learner_rows_until_due(const elmcore_learner* learner);
/* Does the slow work now, if any is due. */
ELMCORE_API elmcore_status elmcore_learner_work(elmcore_learner* learner);

/* A job does the slow work on a copy of the learner. Any thread may run it, while the learner goes
 * on updating and predicting. */
typedef struct elmcore_job elmcore_job;

ELMCORE_API elmcore_status elmcore_job_new(const elmcore_learner* learner, elmcore_job** job);
ELMCORE_API elmcore_status elmcore_job_run(elmcore_job* job);
/* Applies the result of a job that has run, unless the learner has since done that work itself. New
 * features catch up on the rows that arrived in the meantime from the learner's sample. */
ELMCORE_API elmcore_status elmcore_learner_finish(elmcore_learner* learner, elmcore_job* job);
ELMCORE_API void elmcore_job_free(elmcore_job* job);

/* Solvers. elmcore_ridge and elmcore_pinv compute in float if every matrix is float32 or uint8.
 * Everything else computes in double. */

/* Ridge regression: x = argmin ‖AX − B‖² + alpha ‖X‖². `x` receives a->cols × b->cols numbers.
 * `weights` is NULL, or has a weight for each row. */
ELMCORE_API elmcore_status elmcore_ridge(const elmcore_matrix* a, const elmcore_matrix* b,
                                         double alpha, const double* weights, double* x);
/* The pseudo-inverse: x = (AᵀA + alpha I)⁻¹ Aᵀ, or its limit for alpha = 0. `x` receives a->cols ×
 * a->rows numbers. */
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

/* The lasso: x = argmin ½‖AX − B‖² + l1 ‖X‖₁ + ½ l2 ‖X‖². `start` is a first guess. It and
 * `summary` may be NULL. Running out of iterations is not an error, so check
 * `summary->converged`. */
ELMCORE_API elmcore_status elmcore_fista(const elmcore_matrix* a, const elmcore_matrix* b,
                                         const elmcore_fista_options* options,
                                         const elmcore_matrix* start, double* x,
                                         elmcore_fista_summary* summary);

/* A matrix in compressed sparse column (CSC) form. Column j has the entries from starts[j] up to,
 * but not including, starts[j + 1], and their row indices must ascend. The library never writes to
 * it, and never makes it dense. */
typedef struct elmcore_sparse {
  int64_t rows, cols;
  const int64_t* starts;
  const int32_t* indices;
  const double* values;
} elmcore_sparse;

/* Like elmcore_ridge, for a sparse matrix. Unless `converged` is NULL, it receives 0 if a large
 * problem was too ill-conditioned to solve, and 1 otherwise. */
ELMCORE_API elmcore_status elmcore_sparse_ridge(const elmcore_sparse* a, const elmcore_matrix* b,
                                                double alpha, const double* weights, double* x,
                                                int* converged);

/* A field that is 0 or NULL takes its default. */
typedef struct elmcore_path_options {
  const double* l1s; /* `count` penalties, fastest in descending order. NULL means a logarithmic
                      * grid from the largest useful penalty down to a thousandth of it. */
  int64_t count;
  double l2;
  int64_t max_iterations;
  double tolerance;
  const double* factors; /* a factor on the penalty of each column of A */
  const int64_t* groups; /* a group label for each column of A, for the group lasso */
  const double* weights; /* a weight for each row */
  const elmcore_matrix* start;
  int positive, fit_intercept;
} elmcore_path_options;

typedef struct elmcore_path_point {
  double l1, objective;
  double gap; /* the duality gap: the objective is at most this far above its minimum */
  int64_t iterations;
  int converged;
} elmcore_path_point;

/* Solves the problem of elmcore_fista with further options, for one L1 penalty or several. For each
 * penalty, `x` receives a->cols × b->cols numbers, `intercepts` receives b->cols, and `points`
 * receives one entry. `intercepts` and `points` may be NULL. */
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
/* Removes rows that were added with these weights. It needs a forgetting factor of 1. */
ELMCORE_API elmcore_status elmcore_online_ridge_remove(elmcore_online_ridge* solver,
                                                       const elmcore_matrix* a,
                                                       const elmcore_matrix* b,
                                                       const double* weights);
ELMCORE_API elmcore_status elmcore_online_ridge_merge(elmcore_online_ridge* solver,
                                                      const elmcore_online_ridge* later);
/* Writes the current solution, which has features × targets numbers. */
ELMCORE_API elmcore_status elmcore_online_ridge_solve(const elmcore_online_ridge* solver,
                                                      double* x);
ELMCORE_API void elmcore_online_ridge_free(elmcore_online_ridge* solver);

#ifdef __cplusplus
}
#endif

#endif
