from mc_hooks.cli import main

main()
