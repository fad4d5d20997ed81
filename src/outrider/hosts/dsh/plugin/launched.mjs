// Only in a dsh that `outrider web` started. Its stdin closes when the launcher ends, however it does.
const GRACE = 5000

export function apply(ctx, { directory }) {
  process.stdin.on('close', () => {
    setTimeout(() => process.kill(process.pid, 'SIGKILL'), GRACE).unref()
    process.kill(process.pid, 'SIGTERM')
  }).resume()
  // With no workspace, dsh's page would make one under Documents.
  ctx.inject(['workspaceRegistry'], async scope => void (await scope.workspaceRegistry.create(directory)))
}
