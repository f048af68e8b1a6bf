from oddspot.cli import main

main()
