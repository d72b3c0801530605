# A stand-in for claude. It puts in place the commit that the branch `wanted` names.
[ "$1" = --version ] && exec echo "0.0.0 (stub)"
cat > /dev/null
echo '{"type": "system", "subtype": "init", "session_id": "00000000-0000-4000-8000-000000000000"}'
git reset --quiet --hard wanted || exit 1
echo '{"type": "result", "subtype": "success", "is_error": false, "result": "Done.", "total_cost_usd": 0}'
