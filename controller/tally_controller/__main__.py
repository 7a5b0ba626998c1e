from tally_controller.cli import main

main()
