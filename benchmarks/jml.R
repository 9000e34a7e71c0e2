# Rscript jml.R responses.csv: the seconds that tam.jml takes at its defaults, and its difficulties.
suppressMessages(library(TAM))
responses <- as.matrix(read.csv(commandArgs(TRUE)[1]))
invisible(tam.jml(responses[1:200, ], verbose = FALSE))
cat("started\n")
flush(stdout())
seconds <- system.time(fit <- tam.jml(responses, verbose = FALSE))[["elapsed"]]
cat("\n", seconds, format(fit$xsi, digits = 10), "\n")
