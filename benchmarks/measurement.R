# R mirt's side of measurement.py. Arguments: a folder, seconds for each task, persons whose
# scores are compared, the number of anchors, then the tasks. Writes mirt.json in the folder.
suppressMessages(library(mirt))
arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[1])
budget <- as.numeric(arguments[2])
compared <- seq_len(as.integer(arguments[3]))
anchors <- seq_len(as.integer(arguments[4]))

data <- read.csv("answers.csv")
Y <- as.matrix(data[names(data) != "g"])
estimates <- read.csv("items.csv")
values <- mirt(Y, 1, "2PL", pars = "values")
values$value[values$name == "a1"] <- estimates$slope
values$value[values$name == "d"] <- estimates$intercept
model <- mirt(Y, 1, "2PL", pars = values, TOL = NaN, verbose = FALSE)

# Wald tests need one fit, where likelihood ratios need one for each item, and the cross-product
# is the cheapest of mirt's information matrices. The anchors go untested.
screen <- function() {
  groups <- multipleGroup(Y, 1, factor(data$g), SE = TRUE, SE.type = "crossprod", verbose = FALSE,
                          invariance = c(colnames(Y)[anchors], "free_means", "free_var"))
  tested <- seq_len(ncol(Y))[-anchors]
  tests <- DIF(groups, c("a1", "d"), items2test = tested, Wald = TRUE, p.adjust = "holm")
  replace(numeric(ncol(Y)), tested, tests$adj_p < 0.01)
}
scores <- function(method, ...) fscores(model, method = method, full.scores.SE = TRUE, ...)
run <- function(task) switch(task,
  "S-X2" = itemfit(model, "S_X2")$S_X2, M2 = M2(model)$M2, DIF = screen(), scores(task))

# A forked process can be stopped anywhere; mirt's try() calls would swallow setTimeLimit's error.
within_budget <- function(task) {
  job <- parallel::mcparallel({
    seconds <- system.time(answer <- run(task), gcFirst = FALSE)[["elapsed"]]
    list(seconds = seconds, answer = answer)
  })
  result <- parallel::mccollect(job, wait = FALSE, timeout = budget)[[1]]
  if (inherits(result, "try-error")) stop(result)
  if (!is.null(result)) return(result)
  if (!tools::pskill(job$pid, tools::SIGKILL)) stop(task, " ended without an answer")
  suppressWarnings(parallel::mccollect(job))
  list()
}

tasks <- sapply(arguments[-(1:4)], simplify = FALSE, function(task) {
  message("mirt: ", task)
  result <- within_budget(task)
  if (task %in% c("EAP", "MAP", "ML", "WLE")) {
    # Untimed, so that scores are compared even where the whole task was cut off.
    columns <- c("F1", if (task != "WLE") "SE_F1")
    result$answer <- c(scores(task, response.pattern = Y[compared, ])[, columns])
  }
  result
})
jsonlite::write_json(list(version = as.character(packageVersion("mirt")), tasks = tasks),
                     "mirt.json", auto_unbox = TRUE, digits = NA, na = "null")
