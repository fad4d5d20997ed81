from outrider.ui.cli import main

main()
