from second_opinion.cli import main

main()
