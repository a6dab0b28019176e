"""Whether a fit suits its data, and which rows and priors it leans on."""
