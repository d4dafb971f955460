. "$(dirname "$0")/helper.sh"
echo "#define GENERATED $GENERATED"
echo "#define VARIABLE ${_FOR_THE_GENERATOR:-0}"
