// Only in a dsh that `outrider web` started. Its stdin closes when the launcher ends, however it does.
const GRACE = 5000

export function apply(ctx, { directory, attempt }) {
  process.stdin.on('close', () => {
    setTimeout(() => process.kill(process.pid, 'SIGKILL'), GRACE).unref()
    process.kill(process.pid, 'SIGTERM')
  }).resume()
  ctx.inject(['workspaceRegistry', 'sessionPersistence'], async scope => {
    // With no workspace, dsh's page would make one under Documents.
    const workspace = await scope.workspaceRegistry.create(directory)
    // dsh lists the command line's sessions under no folder, and each attempt as one more.
    const listed = new Set(workspace.sessionIds)
    for (const { header: { id, cwd, origin } } of await scope.sessionPersistence.list()) {
      if (origin === 'subagent' || listed.has(id)) continue
      if (id.includes(attempt)) await scope.workspaceRegistry.archiveSession(id)
      else if (cwd === directory) await workspace.attachSession(id)
    }
  })
}
