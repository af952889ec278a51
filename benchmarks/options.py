"""The command-line options that the paper's experiments share."""

from pathlib import Path


def parse_experiment(parser):
    """Add them to a script's own, parse all, and make the output folder."""
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--output", type=Path, default=Path("results"))
    parser.add_argument("--quick", action="store_true", help="tiny runs that only test the script")
    args = parser.parse_args()
    args.seeds = args.seeds[:1] if args.quick else args.seeds
    args.output.mkdir(parents=True, exist_ok=True)
    return args
