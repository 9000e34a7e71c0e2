# R's side of wide.py: TAM, mirt and base R. Its argument is a folder with data.csv, wide.csv,
# items.csv and job.json. Models for the later tasks are built, untimed, from glmmirt's estimates.
suppressMessages({library(TAM); library(mirt)})
setwd(commandArgs(trailingOnly = TRUE)[1])
job <- jsonlite::read_json("job.json")
wide <- as.data.frame(data.table::fread("wide.csv"))
items <- read.csv("items.csv")
Y <- as.matrix(wide[items$item])
graded <- job$model == "GRM"
free <- job$model != "Rasch"
grouped <- "group" %in% names(wide)
X <- if (grouped) model.matrix(~group, wide)[, -1]
slopes <- as.matrix(items[grep("^slope[0-9]*$", names(items))])
traits <- ncol(slopes)
Q <- 1 * (slopes != 0)
nodes <- list(snodes = if (traits > 3) 1500 else 0)  # TAM's quasi-random nodes

tam_fit <- function(...) (if (free) tam.mml.2pl else tam.mml)(
  Y, Y = X, Q = Q, control = c(nodes, ...), verbose = FALSE)
mirt_fit <- function(...) mirt(
  Y, if (traits > 1) mirt.model(Q, COV = 1 - diag(traits)) else 1,
  switch(job$model, GRM = "graded", job$model), method = if (traits > 3) "QMCEM" else "EM",
  covdata = if (grouped) wide["group"], formula = if (grouped) ~group, verbose = FALSE, ...)
mirt_at_estimates <- function() {
  values <- mirt_fit(pars = "values")
  values$value[values$name == "a1"] <- slopes[, 1]
  values$value[grepl("^d[0-9]*$", values$name)] <- t(items[grep("^intercept[0-9]*$", names(items))])
  mirt_fit(pars = values, TOL = NaN)
}
dif_screen <- function() {
  groups <- multipleGroup(
    Y, if (traits > 1) mirt.model(Q, COV = 1 - diag(traits)) else 1, factor(wide$sex),
    itemtype = switch(job$model, GRM = "graded", job$model), SE = TRUE, SE.type = "crossprod",
    method = if (traits > 3) "QMCEM" else "EM", verbose = FALSE,
    invariance = c(colnames(Y)[1:5], "free_means", "free_var"))
  DIF(groups, if (graded) "d1" else "d", items2test = 6:ncol(Y), Wald = TRUE)
}
QMC <- traits > 3
scores <- function(...) fscores(m, full.scores.SE = TRUE, QMC = QMC, ...)
theta <- matrix(rnorm(nrow(Y) * traits), ncol = traits)  # stands for modes that are already known

peers <- list(
  TAM = if (!graded) list(setup = quote(m <- tam_fit(maxiter = 1)), tasks = alist(
    fit = tam_fit(), "WLE, new data" = tam.wle(m, progress = FALSE),
    "plausible values" = tam.pv(m, 10, verbose = FALSE), person_fit = tam.personfit(m),
    save = saveRDS(m, "tam.rds"))),
  "R mirt" = list(setup = quote(m <- mirt_at_estimates()), tasks = alist(
    fit = mirt_fit(SE = TRUE), scores = scores(), "WLE, new data" = scores(method = "WLE"),
    "MAP scores" = scores(method = "MAP"), predict = probtrace(m, theta),
    simulate = simdata(model = m, N = nrow(Y)),
    "plausible values" = fscores(m, plausible.draws = 10, QMC = QMC),
    reliability = empirical_rxx(scores()),
    item_fit = itemfit(m, c("infit", if (traits == 1) "X2", if (!anyNA(Y)) "S_X2"), QMC = QMC),
    person_fit = personfit(m, QMC = QMC), model_fit = M2(m, QMC = QMC), dif = dif_screen(),
    "dif, given anchors" = dif_screen(),
    "bootstrap of 2" = for (draw in 1:2) mirt_fit(), save = saveRDS(m, "mirt.rds"))),
  "base R" = list(tasks = alist(read = read.csv("data.csv"))))

# A forked process can be stopped anywhere; mirt's try() calls would swallow setTimeLimit's error.
within_budget <- function(task, budget) {
  child <- parallel::mcparallel(system.time(eval(task), gcFirst = FALSE)[["elapsed"]], silent = TRUE)
  result <- parallel::mccollect(child, wait = FALSE, timeout = budget)
  if (!is.null(result)) return(result[[1]])
  tools::pskill(child$pid, tools::SIGKILL)
  suppressWarnings(parallel::mccollect(child))
  NA
}

seconds <- sapply(names(Filter(length, peers)), simplify = FALSE, function(name) {
  wanted <- intersect(names(peers[[name]]$tasks), names(job$budgets))
  built <- try(suppressWarnings(eval(peers[[name]]$setup, globalenv())))
  if (inherits(built, "try-error")) wanted <- intersect(wanted, "fit")
  found <- Map(within_budget, peers[[name]]$tasks[wanted], job$budgets[wanted])
  failed <- !vapply(found, function(own) is.numeric(own) || identical(own, NA), TRUE)
  for (task in wanted[failed]) message(name, " failed at ", task, ": ", found[[task]])
  found[!failed]
})
cat(jsonlite::toJSON(Filter(length, seconds), auto_unbox = TRUE, na = "null"), "\n")
