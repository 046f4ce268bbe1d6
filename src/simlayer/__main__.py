from simlayer.cli import main

main()
