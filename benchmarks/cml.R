# Rscript cml.R responses.csv: time eRm's Rasch fit, and print one line of JSON.
suppressMessages(library(eRm))
arguments <- commandArgs(TRUE)
responses <- as.matrix(read.csv(arguments[1]))
cat("started\n")
flush(stdout())
seconds <- system.time(fit <- RM(responses))[["elapsed"]]
answer <- list(seconds = seconds, loglik = fit$loglik, beta = unname(fit$betapar))
cat(jsonlite::toJSON(answer, auto_unbox = TRUE, digits = 10), "\n")
