from simlayer.domains.starter import StarterOptions

Options = StarterOptions
