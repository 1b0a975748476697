"""`python -I -S launch.py NAME` is the hook NAME without the cost of setting up site-packages."""

import sys

if __name__ == "__main__":
    sys.path.append(__file__[: -len("/mc_hooks/hooks/launch.py")])
    if sys.argv[1:2] == ["mc-hook-recall"]:
        from mc_hooks.hooks.recall import main
    else:
        from mc_hooks.hooks.observe import main
    main()
